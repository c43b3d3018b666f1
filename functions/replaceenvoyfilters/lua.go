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
	source, _ := envoyfilter.DefaultScript(config)
	switch {
	case envoy.Get(config, "inline_code") != nil && envoy.Get(config, "default_source_code") != nil:
		p.refuse(config, "it has both inline_code and default_source_code, so Envoy rejects it today")
	case len(source.Text) > istio.MaxExtensionScript:
		p.refuse(source.Node, "its script has %d bytes, and istiod discards a TrafficExtension with more than %d", len(source.Text), istio.MaxExtensionScript)
	case !source.Readable || !utf8.ValidString(source.Text) || p.filter.LuaScript() == nil:
		p.refuse(source.Node, "it has no inline script that LuaJIT can load")
	}
	p.refusePerRouteConfigs()
	p.noteClusters(source.Text)
	p.kind, p.spec = mesh.TrafficExtension, node.Map(node.Entry("lua", node.Map(node.Entry("inlineCode", node.String(source.Text)))))
}
