package values

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var statsNative = rewrite.DeclareWithout(istio.StatsPlugin, fn.Rule{
	Code: "wasm-stats", Severity: fn.Warning, Unfixed: fn.Error,
	Summary: "From Istio 1.18 Envoy rejects the listener: the Wasm plugin `envoy.wasm.stats` is gone.",
	Effect:  "The proxy keeps its old listener, and a new proxy gets none.",
	Advice: "Run `target-istio`, which writes Istio's native stats filter with the same settings. If Telemetry also turns on metrics, " +
		"requests count twice: prefer Telemetry alone.",
})

var exchangeRemoved = rewrite.DeclareWithout(istio.MetadataExchangePlugin, fn.Rule{
	Code: "wasm-metadata-exchange", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "From Istio 1.20 Envoy rejects the listener: the Wasm plugin `envoy.wasm.metadata_exchange` is gone.",
	Effect:  "The proxy keeps its old listener, and a new proxy gets none.",
	Advice:  "Run `target-istio`, which removes the patch. istiod adds the exchange itself.",
})

const (
	statsPlugin    = "envoy.wasm.stats"
	exchangePlugin = "envoy.wasm.metadata_exchange"
)

// builtInPlugins gives the Wasm plugins that Istio's proxy was compiled with, and the minors that have each.
var builtInPlugins = map[string]struct {
	built   istio.Fact
	instead string
}{
	statsPlugin:                    {istio.StatsPlugin, "configure metrics with a Telemetry resource"},
	exchangePlugin:                 {istio.MetadataExchangePlugin, "pin the patch to older proxies, as istiod now adds the exchange itself"},
	"envoy.wasm.attributegen":      {istio.AttributeGenPlugin, "load the attributegen module with a WasmPlugin"},
	"envoy.wasm.access_log_policy": {istio.Stackdriver, "filter access logs with a Telemetry resource"},
	"envoy.wasm.null.stackdriver":  {istio.Stackdriver, "export through OpenTelemetry with a Telemetry resource"},
}

func pluginName(vm *node.Node) *node.Node { return envoy.Get(vm, "code", "local", "inline_string") }

// insertedPlugin gives the PluginConfig of the filter that the patch inserts, and the node that names its plugin.
func insertedPlugin(p rewrite.Patch) (config, name *node.Node) {
	if !p.Adds() || !slices.Contains(envoy.FilterTypes, p.Message()) {
		return nil, nil
	}
	config = node.Get(p.Config().Body, "config")
	return config, pluginName(envoy.Get(config, "vm_config"))
}

func useNativeStats(p rewrite.Patch) {
	config, name := insertedPlugin(p)
	if node.Text(name) != statsPlugin {
		return
	}
	settings, err := manifest.ParseText(node.Text(config, "configuration", "value"))
	if prefix := node.Text(envoy.Get(settings, "stat_prefix")); err != nil || !node.IsMap(settings) || prefix != "" && prefix != "istio" {
		return
	}
	// The native filter has no debug output or cache, and its prefix is fixed.
	for _, field := range []string{"debug", "stat_prefix", "max_peer_cache_size"} {
		envoy.Delete(settings, field)
	}
	if rewrite.OnlyFields(settings, "disable_host_header_fallback", "tcp_reporting_duration", "metrics", "definitions") != nil ||
		!p.CanRewrite(name, istio.NativeStats.Set) {
		return
	}
	unquoteBool(settings, "disable_host_header_fallback")
	for _, metric := range node.Items(settings, "metrics") {
		unquoteBool(metric, "drop")
	}
	p.RefuseIfDead(name, "the plugin "+statsPlugin, istio.StatsPlugin.Set)
	p.Report(statsNative, name, "from Istio %s the proxy has no plugin %s", statsNative.Targets.First(), statsPlugin).
		Changed("it is now the native stats filter, which counts requests twice if Telemetry or the mesh config turns on metrics too")
	envoy.Put(p.Value(), "typed_config", packOpaque("stats.PluginConfig", node.Detach(settings)))
}

// unquoteBool is for the "true" that the plugin's lenient parser took.
func unquoteBool(m *node.Node, field string) {
	if value, isBool := node.ParseBool(node.Text(envoy.Get(m, field))); isBool {
		envoy.Put(m, field, node.Bool(value))
	}
}

func removeMetadataExchange(p rewrite.Patch) {
	if _, name := insertedPlugin(p); node.Text(name) == exchangePlugin && p.Operation() != "REPLACE" &&
		p.CanRewrite(name, istio.IstiodAddsMetadataExchange.Set) {
		p.Report(exchangeRemoved, name, "from Istio %s the proxy has no plugin %s", exchangeRemoved.Targets.First(), exchangePlugin).
			Changed("removed the patch, as istiod adds the exchange itself")
		p.Remove(p.Node)
	}
}

func refuseGonePlugin(p rewrite.Patch, o *envoy.Object) {
	name := pluginName(o.Node)
	if plugin, known := builtInPlugins[node.Text(name)]; known && !p.Minors.Within(plugin.built.Set) {
		p.Only(^plugin.built.Set).Report(extensionGone, name, "from Istio %s the proxy has no plugin %s; %s", plugin.built.Last()+1, name.Value, plugin.instead)
	}
}
