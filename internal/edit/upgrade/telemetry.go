package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func (t *trial) defaultZipkin() {
	services := t.Named(mesh.ServiceKind, install.DefaultNamespace, "zipkin")
	namesProvider := slices.ContainsFunc(t.Select(mesh.Telemetry), func(r *manifest.Resource) bool {
		return policy.AttachmentOf(t.Mesh, r).MayBeMeshWide() &&
			slices.ContainsFunc(node.Items(r.Peek("spec"), "tracing"), func(n *node.Node) bool { return node.Get(n, "providers") != nil })
	})
	setsTracer := slices.ContainsFunc(t.of(settings.Istiod), func(r *release) bool {
		// The old chart writes the address into the mesh config by itself.
		ownTracer := r.stated != nil && r.get("meshConfig", "defaultConfig", "tracing", "zipkin").Stated()
		return ownTracer || r.get("meshConfig", "defaultProviders", "tracing").Stated() || r.get("global", "proxy", "tracer").Stated() ||
			sameValue(r.text("meshConfig", "enableTracing"), "false")
	})
	if len(services) > 0 && !namesProvider && !setsTracer {
		t.report(fn.Warning, fn.At(services[0], nil), "proxies no longer send their traces to this Service")
	}
}

// eachProvider visits the extension providers of each revision, with the values that hold them.
func (f *finder) eachProvider(visit func(providers *values.Values, item *node.Node)) {
	for _, r := range f.of(settings.Istiod) {
		from, keys := r.source([]string{"meshConfig", "extensionProviders"})
		for _, item := range node.Items(from.Get(keys...)) {
			visit(from, item)
		}
	}
}

// tracer takes the tracer's key in an extension provider, and that in the proxy's config.
func (t *trial) tracer(provider, legacy string) {
	t.eachProvider(func(providers *values.Values, item *node.Node) {
		if s := providers.SettingOf(node.Get(item, provider)); isUsers(s) {
			t.reportSetting(fn.Error, s, "provider "+node.Text(item, "name"), "%s", t.change.Harm)
		}
	})
	for _, r := range t.of(settings.Istiod) {
		tracing := func(key string) values.Setting { return r.get("meshConfig", "defaultConfig", "tracing", key) }
		if s := cmp.Or(tracing(legacy), tracing(envoy.Snake(legacy))); s.Stated() {
			t.reportSetting(fn.Error, s, "meshConfig.defaultConfig.tracing", "%s", t.change.Harm)
		} else if s := r.get("global", "proxy", "tracer"); node.Text(s.Node) == legacy {
			t.reportSetting(fn.Error, s, "global.proxy.tracer", "%s", t.change.Harm)
		}
	}
	for _, s := range t.podAnnotations(mesh.ProxyConfigAnnotation) {
		if config, err := manifest.ParseText(node.Text(s.Node)); err == nil && envoy.Get(config, "tracing", envoy.Snake(legacy)) != nil {
			t.report(fn.Error, fn.At(s.Resource, s.Node), "%s", t.change.Harm)
		}
	}
}

var (
	wasmPeer = lazy.NewRegexp(`filter_state\[["']wasm\.((?:down|up)stream_peer)["']\]`)
	// bareAttribute matches outside string literals, once those are blanked.
	bareAttribute = lazy.NewRegexp(`(?:^|[^\w.])((?:down|up)stream_peer|node|istio_\w+)\b`)
	stringLiteral = lazy.NewRegexp(`"[^"]*"|'[^']*'`)
	// peerField is an expression that is one field which the peer has under both names.
	peerField = lazy.NewRegexp(`^` + wasmPeer().String() + `\.(namespace|name|workload|cluster|service|revision|app|version)$`)
)

func (t *trial) wasmAttributes() {
	for _, r := range t.Select(mesh.Telemetry) {
		var expressions []*node.Node
		node.Walk(r.Peek("spec"), func(n *node.Node) {
			expressions = append(expressions, node.Get(n, "filter", "expression"))
			for _, override := range node.Fields(n, "tagOverrides") {
				expressions = append(expressions, node.Get(override, "value"))
			}
		})
		for _, expression := range expressions {
			text := strings.TrimSpace(node.Text(expression))
			attribute := wasmPeer().FindString(text)
			if bare := bareAttribute().FindStringSubmatch(stringLiteral().ReplaceAllString(text, `""`)); attribute == "" && bare != nil {
				attribute = bare[1]
			}
			// An expression that asks for the new name first serves both versions.
			if attribute == "" || strings.Contains(text, "has(filter_state.") || strings.Contains(text, "has(xds.") {
				continue
			}
			impact := t.report(fn.Error, fn.At(r, expression), "this expression fails, since there is no attribute %s", attribute)
			if parts := peerField().FindStringSubmatch(text); parts != nil {
				peer := "filter_state." + parts[1]
				impact.fix(in(r, expression), SetText, "has("+peer+") ? "+peer+"."+parts[2]+" : "+text)
			}
		}
	}
}

func (t *trial) statsCompression() {
	const key = "sidecar.istio.io/statsCompression"
	for _, s := range t.podAnnotations(key) {
		t.report(fn.Warning, fn.At(s.Resource, s.Node), "%s", t.change.Harm).fix(s, Delete, "")
	}
	for _, r := range t.of(settings.Istiod) {
		if s := r.get("sidecarInjectorWebhook", "injectedAnnotations", key); s.Stated() {
			t.reportSetting(fn.Warning, s, key, "%s", t.change.Harm).fix(s, Delete, "")
		}
	}
}

// queryKinds are those of a snapshot that hold alerts and dashboards. In the input, any kind may, such as a release in its values.
var queryKinds = []mesh.Kind{
	mesh.ConfigMap, {Group: "monitoring.coreos.com", Name: "PrometheusRule"}, {Group: "operator.victoriametrics.com", Name: "VMRule"},
	{Group: "grafana.integreatly.org", Name: "GrafanaDashboard"}, {Group: "keda.sh", Name: "ScaledObject"},
	{Group: "flagger.app", Name: "MetricTemplate"}, {Group: "argoproj.io", Name: "AnalysisTemplate"},
}

var remainingGauge = lazy.NewRegexp(`circuit_breakers[\w.()|*+]*?remaining(_\w+)?`)

func (t *trial) remainingGauges() {
	for _, r := range lists.Unique(slices.Concat(t.Input(), t.List(queryKinds...))) {
		if r.Kind() == "CustomResourceDefinition" || r.Kind() == "Secret" || r.Implied() != nil || r.LocalConfig() || !r.Mentions("circuit_breakers") {
			continue
		}
		if n := node.Find(r.Peek(), func(n *node.Node) bool { return remainingGauge().MatchString(n.Value) }); n != nil {
			t.report(fn.Warning, fn.At(r, n), "proxies no longer report %s", remainingGauge().FindString(n.Value))
		}
	}
}
