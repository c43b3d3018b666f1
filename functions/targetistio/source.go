package targetistio

import (
	"encoding/base64"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	luaType         = "envoy.extensions.filters.http.lua.v3.Lua"
	luaPerRouteType = luaType + "PerRoute"
)

// source is a Lua script in a patch.
type source struct {
	patch *patch
	// node is the string that holds it or, if it is not readable, the DataSource that names it.
	node              *node.Node
	text              string
	readable, encoded bool
}

func dataSource(p *patch, data *node.Node) (source, bool) {
	if inline := envoy.Get(data, "inline_string"); node.IsString(inline) {
		return source{patch: p, node: inline, text: inline.Value, readable: true}, true
	}
	if inline := envoy.Get(data, "inline_bytes"); node.IsString(inline) {
		text, err := base64.StdEncoding.DecodeString(inline.Value)
		return source{patch: p, node: inline, text: string(text), readable: err == nil, encoded: true}, true
	}
	return source{patch: p, node: data}, data != nil
}

func sourceAt(p *patch, message *node.Node, field string) (source, bool) {
	return dataSource(p, envoy.Get(message, field))
}

func defaultScript(p *patch, config *node.Node) (source, bool) {
	if inline := envoy.Get(config, "inline_code"); node.Text(inline) != "" {
		return source{patch: p, node: inline, text: inline.Value, readable: true}, true
	}
	return sourceAt(p, config, "default_source_code")
}

// scriptsIn lists the scripts of a Lua or a LuaPerRoute.
func scriptsIn(p *patch, message *node.Node) []source {
	var scripts []source
	add := func(script source, _ bool) {
		if script.readable {
			scripts = append(scripts, script)
		}
	}
	add(defaultScript(p, message))
	add(sourceAt(p, message, "source_code"))
	for _, data := range node.Fields(envoy.Get(message, "source_codes")) {
		add(dataSource(p, data))
	}
	return scripts
}

func (s source) set(text string) {
	if s.encoded {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	node.SetText(s.node, text)
}

// report points at a line of the script. Where the file does not keep the script's lines, the message names it.
func (s source) report(r rule, line int, format string, args ...any) *fn.Finding {
	place := fn.InText(s.patch.resource, s.node, line)
	if s.encoded || place.Line == 0 || !node.IsLiteral(s.node) {
		place, format, args = fn.At(s.patch.resource, s.node), "line %d of the script: "+format, append([]any{line}, args...)
	}
	return s.patch.job.Report(r.Rule, place, format, args...)
}

func (i *instance) namedScript(name string) (source, bool) {
	return dataSource(i.patch, node.Get(envoy.Get(i.config, "source_codes"), name))
}

func (i *instance) hasScript(name string) bool {
	_, exists := i.namedScript(name)
	return exists
}

func (i *instance) addScript(name string, script source) {
	named, err := envoy.Ensure(i.config, "source_codes")
	if err != nil {
		i.patch.malformed(i.config, "%v", err)
		return
	}
	data := node.Detach(script.node)
	if script.readable {
		data = node.Map(node.Entry("inline_string", node.String(script.text)))
	}
	node.Set(named, name, data)
}
