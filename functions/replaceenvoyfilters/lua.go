package replaceenvoyfilters

import (
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// convertLua follows BuildHTTPLuaFilter in istiod, which sets the default script and nothing else.
func (p *plan) convertLua() {
	config := p.filter.Config
	p.only(config, "inline_code", "default_source_code", "stat_prefix")
	p.only(envoy.Get(config, "default_source_code"), "inline_string", "inline_bytes")
	p.noteStatPrefix()
	source := envoyfilter.DefaultScript(config)
	switch {
	case envoy.Get(config, "inline_code") != nil && envoy.Get(config, "default_source_code") != nil:
		p.refuse(config, "it has both inline_code and default_source_code, so Envoy rejects it today")
	case len(source.Text) > istio.MaxExtensionScript:
		p.refuse(source.Node, "its script has %d bytes, and istiod discards a TrafficExtension with more than %d", len(source.Text), istio.MaxExtensionScript)
	case !source.Readable || !utf8.ValidString(source.Text) || p.filter.LuaScript() == nil:
		p.refuse(source.Node, "it has no inline script that LuaJIT can load")
	}
	p.refusePerRouteConfigs()
	p.refuseMetadataByName()
	p.noteClusters(source.Text)
	p.kind, p.spec = mesh.TrafficExtension, node.Map(node.Entry("lua", node.Map(node.Entry("inlineCode", node.String(source.Text)))))
}

// refuseMetadataByName is for a script that reads metadata, which Envoy looks up under the name of the script's filter.
// Only handle:metadata() falls back on the canonical name. Whatever sets the metadata need not be in the input.
func (p *plan) refuseMetadataByName() {
	script := p.filter.LuaScript()
	if script == nil || !script.Calls("metadata") {
		return
	}
	fallsBack := !script.Calls("route") && !script.Mentions("virtualHost")
	if name := p.patch.Inserts(); name != envoy.LuaFilter || !fallsBack {
		p.refuse(nil, "its script reads the metadata under the filter's name, %s, and %s has another name", name, p.purpose.api)
	}
}
