package envoyfilter

import (
	"encoding/base64"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Script is the source of a Lua script in a patch.
type Script struct {
	// Node is the string that holds it or, if it is not readable, the DataSource that names it. It is nil if there is no script.
	Node *node.Node
	Text string
	// Readable is false for a script in a file on the proxy. Encoded is true for inline_bytes.
	Readable, Encoded bool
}

// ScriptOf reads a DataSource, which may be nil.
func ScriptOf(data *node.Node) Script {
	if inline := envoy.Get(data, "inline_string"); node.IsString(inline) {
		return Script{Node: inline, Text: inline.Value, Readable: true}
	}
	if inline := envoy.Get(data, "inline_bytes"); node.IsString(inline) {
		text, err := base64.StdEncoding.DecodeString(inline.Value)
		return Script{Node: inline, Text: string(text), Readable: err == nil, Encoded: true}
	}
	return Script{Node: data}
}

// DefaultScript returns the script that a Lua filter runs where no per-route config picks another.
func DefaultScript(config *node.Node) Script {
	if inline := envoy.Get(config, "inline_code"); node.Text(inline) != "" {
		return Script{Node: inline, Text: inline.Value, Readable: true}
	}
	return ScriptOf(envoy.Get(config, "default_source_code"))
}

// Scripts lists the readable scripts of a Lua or a LuaPerRoute.
func Scripts(config *node.Node) []Script {
	return lists.Filter(placesOfScripts(config), func(s Script) bool { return s.Readable })
}

func hasUnreadableScript(config *node.Node) bool {
	return slices.ContainsFunc(placesOfScripts(config), func(s Script) bool { return s.Node != nil && !s.Readable })
}

func placesOfScripts(config *node.Node) []Script {
	scripts := []Script{DefaultScript(config), ScriptOf(envoy.Get(config, "source_code"))}
	for _, data := range node.Fields(envoy.Get(config, "source_codes")) {
		scripts = append(scripts, ScriptOf(data))
	}
	return scripts
}

// Scripts lists the readable scripts of the patch's Lua filters and per-route configs.
func (p *Patch) Scripts() []Script {
	scripts := lists.FlatMap(p.HTTPFilters(), func(f *HTTPFilter) []Script { return Scripts(f.Config) })
	return append(scripts, lists.FlatMap(p.RouteConfigs(), func(c *PerRouteConfig) []Script { return Scripts(c.Config) })...)
}

// Set replaces the script, in the encoding that it has.
func (s Script) Set(text string) {
	if s.Encoded {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	node.SetText(s.Node, text)
}

// NamedScript returns one of a Lua filter's source_codes.
func NamedScript(config *node.Node, name string) Script {
	return ScriptOf(node.Get(envoy.Get(config, "source_codes"), name))
}
