package spec

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var featureIgnored = rewrite.Declare(istio.Always, fn.Rule{
	Code: "spec-feature-ignored", Severity: fn.Error,
	Summary:  "Istio ignores or rejects part of this EnvoyFilter.",
	Effect:   "The patch reaches more than it should, lands in the wrong place, or is not applied.",
	Advice:   "Say the same with the fields that this Istio version reads, or keep the patch off it with `proxyVersion`.",
	Symptoms: []string{`spec\.configPatches\S*\.(applyTo|operation|context): Unsupported value`},
})

var insertFirst = rewrite.DeclareWithout(istio.InsertFirstOfHTTPFilter, fn.Rule{
	Code: "insert-first", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Istio 1.9 does not install an HTTP filter with `INSERT_FIRST`.",
	Effect:  "Requests skip the filter, and istiod reports no error.",
	Advice:  "Run `target-istio`, which writes `INSERT_BEFORE` without an anchor. That does the same.",
})

var listenerFilterMerged = rewrite.DeclareWithout(istio.ListenerFilterPatches, fn.Rule{
	Code: "listener-filter", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.16 an EnvoyFilter with `LISTENER_FILTER` is rejected.",
	Effect:   "None of its patches is applied.",
	Advice:   "Run `target-istio`. It merges into the listener, if the patch appends a filter or puts the PROXY protocol first on a gateway.",
	Symptoms: []string{`Unsupported value: \\?"LISTENER_FILTER`, `unknown value \S*LISTENER_FILTER`},
})

var inspectorRepeated = rewrite.DeclareWithout(istio.ListenerFilterPatches, fn.Rule{
	Code: "listener-filter-inspector", Severity: fn.Warning, UnderCheck: fn.Info,
	Summary: "A port where the server speaks first, such as MySQL's, would stall.",
	Effect: "The PROXY protocol filter can only be appended, so a TLS inspector is appended after it, as in Istio's own guide. " +
		"The inspector waits for the client's first bytes.",
	Advice: "If the gateway has such a port, match the other ports by `portNumber`.",
})

// checkFeatures reports the parts of the spec that work only on some minors, or on none.
func checkFeatures(p rewrite.Patch) {
	check := func(at *node.Node, name string, works istio.Set, instead string) {
		switch lacking := p.Minors &^ works &^ p.Job.Explained[at]; {
		case at == nil || lacking == 0:
		case works == 0:
			p.Report(featureIgnored, at, "no Istio acts on %s, so %s", name, instead)
		default:
			p.Report(featureIgnored, at, "%s works on Istio %s, so on %s %s", name, works, lacking, instead)
		}
	}
	check(envoy.Key(p.Spec, "target_refs"), "targetRefs", istio.EnvoyFilterAttachesAsPolicy.Set, "the patches would reach the whole namespace; use a workloadSelector")
	if class := envoy.Get(p.Node, "patch", "filter_class"); p.Operation() == "ADD" && node.Text(class) != "UNSPECIFIED" {
		check(class, "filterClass", 0, "the filter would go last in the chain; use INSERT_BEFORE with a subFilter")
	}
	waypoint := p.Match("context")
	if node.Text(waypoint) != "WAYPOINT" {
		waypoint = p.Match("waypoint")
	}
	check(waypoint, "the context WAYPOINT", 0, "the patch would not be applied; select the waypoint with targetRefs, and leave out context and waypoint")
}

func replaceInsertFirst(p rewrite.Patch) {
	if p.ApplyTo() != "HTTP_FILTER" || p.Operation() != "INSERT_FIRST" {
		return
	}
	operation := node.Get(p.Node, "patch", "operation")
	p.RefuseIfDead(operation, "INSERT_FIRST of an HTTP filter", istio.InsertFirstOfHTTPFilter.Set)
	p.Report(insertFirst, operation, "Istio 1.9 does not apply INSERT_FIRST to an HTTP filter").Changed("it is now INSERT_BEFORE without an anchor")
	node.SetText(operation, "INSERT_BEFORE")
	envoy.Delete(p.Match("listener", "filter_chain", "filter"), "sub_filter")
}

func mergeListenerFilter(p rewrite.Patch) {
	if p.ApplyTo() != "LISTENER_FILTER" || p.Operation() == "" {
		return
	}
	applyTo, filters := envoy.Get(p.Node, "apply_to"), node.List(p.Value())
	first, last := p.InsertsAt(envoyfilter.Slot{}), p.InsertsAt(envoyfilter.Slot{After: true})
	proxyProtocol := p.Config().Name == envoy.ConfigOf(envoy.ProxyProtocol)
	// A sidecar's virtual listeners match every port for a listener filter, and only their own for a MERGE.
	switch gateway := p.Context() == envoyfilter.Gateway; {
	case last && p.Value() != nil && (gateway || p.Match("listener", "port_number") == nil):
	case first && proxyProtocol && gateway:
		node.Append(filters, node.Map(
			node.Entry("name", node.String(envoy.TLSInspector)), node.Entry("typed_config", envoy.Typed(envoy.ConfigOf(envoy.TLSInspector)))))
		p.Report(inspectorRepeated, applyTo, "a TLS inspector now follows the PROXY protocol filter, and stalls any port on which the server speaks first")
	default:
		p.Report(featureIgnored, p.Node, "Istio %s lacks LISTENER_FILTER, and can only append a listener filter; MERGE listener_filters into the LISTENER if that will do",
			p.On(listenerFilterMerged))
		return
	}
	p.RefuseIfDead(applyTo, "LISTENER_FILTER", istio.ListenerFilterPatches.Set)
	p.Report(listenerFilterMerged, applyTo, "Istio %s lacks LISTENER_FILTER", p.On(listenerFilterMerged)).Changed("the patch now merges into the listener").
		On(p.Job.Target.Minors & listenerFilterMerged.Targets)
	node.SetText(applyTo, "LISTENER")
	node.SetText(node.Get(p.Node, "patch", "operation"), "MERGE")
	node.Set(node.Get(p.Node, "patch"), "value", node.Map(node.Entry("listener_filters", filters)))
	envoy.Delete(p.Match("listener"), "listener_filter")
}
