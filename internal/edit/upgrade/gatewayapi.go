package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func (t *trial) alphaInferencePools() {
	pool := mesh.Kind{Group: "inference.networking.x-k8s.io", Name: "InferencePool"}
	successor := mesh.Kind{Group: "inference.networking.k8s.io", Name: pool.Name}
	// forIstio tells, for each pool that a route names, whether such a route may be Istio's.
	forIstio := map[*manifest.Resource]bool{}
	// The pool often comes from a chart that is not at hand.
	for _, r := range t.Mentioning(pool.Group, mesh.HTTPRoute) {
		for _, rule := range node.Items(r.Peek("spec"), "rules") {
			for _, backend := range node.Items(rule, "backendRefs") {
				group := node.Get(backend, "group")
				if node.Text(group) != pool.Group {
					continue
				}
				isIstios := !t.isForOtherControllers(r)
				if isIstios {
					t.report(fn.Error, fn.At(r, group), "istiod no longer reads an InferencePool of this group, so the route fails")
				}
				for _, named := range t.Named(pool, cmp.Or(node.Text(backend, "namespace"), r.Namespace()), node.Text(backend, "name")) {
					forIstio[named] = forIstio[named] || isIstios
				}
			}
		}
	}
	for _, r := range t.List(pool) {
		const fact = "istiod no longer reads this InferencePool, so routes to it fail"
		at := fn.At(r, node.Get(r.Peek(), "apiVersion"))
		switch isIstios, isNamed := forIstio[r]; {
		case !t.servesGatewayAPI() || isNamed && !isIstios:
		case !isNamed && len(t.Named(successor, r.Namespace(), r.Name())) > 0:
			t.reportUndecided(at, fact+", if the cluster still has one")
		default:
			t.report(fn.Error, at, fact)
		}
	}
}

const backendTLSPolicy, gatewayAPIV1 = "BackendTLSPolicy", gateway.APIGroup + "/v1"

func (t *trial) alphaBackendTLSPolicies() {
	kind := lists.First(changes.GatewayAPIKinds, func(k changes.GatewayAPIKind) bool { return k.Kind == backendTLSPolicy })
	for _, r := range t.List(mesh.Kind{Group: gateway.APIGroup, Name: backendTLSPolicy}) {
		if version := node.Get(r.Peek(), "apiVersion"); r.Identity().APIVersion != gatewayAPIV1 && t.servesGatewayAPI() {
			impact := t.report(fn.Error, fn.At(r, version), "%s", t.change.Harm)
			// v1alpha2 has other fields.
			if api := t.GatewayAPI(); strings.HasSuffix(node.Text(version), "v1alpha3") && (!api.Known || api.Release >= kind.Release) {
				impact.fix(in(r, version), SetText, gatewayAPIV1)
			}
		}
	}
}

// servesGatewayAPI is false if every Gateway in sight is another controller's.
func (f *finder) servesGatewayAPI() bool {
	gateways := f.List(mesh.KubernetesGateway)
	return len(gateways) == 0 || slices.ContainsFunc(gateways, f.IsIstios)
}

// findGatewayAPIVersions compares what istiod reads on each minor with the CRDs, where these are known, and with the resources.
func (f *finder) findGatewayAPIVersions() {
	f.findAlphaListeners()
	for _, kind := range changes.GatewayAPIKinds {
		for _, r := range f.List(mesh.Kind{Group: gateway.APIGroup, Name: kind.Kind}) {
			if f.isForIstio(r) {
				f.judgeGatewayAPIKind(kind, r)
			}
		}
	}
}

// isForIstio is true for a Gateway of Istio's, for a route with one as a parent, and for a policy unless every Gateway is another's.
func (f *finder) isForIstio(r *manifest.Resource) bool {
	switch {
	case mesh.KindOf(r) == mesh.KubernetesGateway:
		return f.IsIstios(r)
	case !strings.HasSuffix(r.Kind(), "Route"):
		return len(f.List(mesh.KubernetesGateway)) > 0 && f.servesGatewayAPI()
	}
	return slices.ContainsFunc(route.Read(r).Gateways(), func(p route.Parent) bool { return slices.ContainsFunc(p.In(f.Mesh), f.IsIstios) })
}

// isForOtherControllers is true for a route whose parents are all in sight, and none of them Istio's.
func (f *finder) isForOtherControllers(r *manifest.Resource) bool {
	parents := route.Read(r).Parents
	return len(parents) > 0 && lists.All(parents, func(p route.Parent) bool {
		gateways := p.In(f.Mesh)
		return p.Kind == mesh.KubernetesGateway && len(gateways) > 0 && !slices.ContainsFunc(gateways, f.IsIstios)
	})
}

func (f *finder) judgeGatewayAPIKind(kind changes.GatewayAPIKind, r *manifest.Resource) {
	at, api := fn.At(r, node.Get(r.Peek(), "apiVersion")), f.GatewayAPI()
	on := func(minors istio.Set) *trial { return f.on("gateway-api-version", minors&f.span) }
	isV1 := r.Identity().APIVersion == gatewayAPIV1
	// A v1 resource shows that the CRDs have v1, and their standard channel then serves no alpha version.
	alphaUnserved := kind.NeedsFlag != 0 && (isV1 || api.Known && api.Release >= kind.Release) && !api.Experimental
	flagIsOff := f.lacksAlphaFlag()
	newer := "; use Istio " + kind.V1.First().String() + " or later"
	switch t := on(kind.NeedsFlag); {
	case t.minors == 0:
	case alphaUnserved && (api.Known || flagIsOff):
		t.report(fn.Error, at, "istiod reads only an alpha version of %s, which the standard CRDs of Gateway API 1.%d do not serve%s",
			kind.Kind, kind.Release, newer)
	case flagIsOff:
		t.report(fn.Error, at,
			"istiod ignores a %s unless %s is true; set that%s", kind.Kind, changes.AlphaGatewayAPI, strings.Replace(newer, ";", ", or", 1))
	case alphaUnserved:
		t.reportUndecided(at, "istiod reads only an alpha version of %s, so the cluster needs the experimental CRDs", kind.Kind)
	}
	if t := on(kind.Unread); t.minors != 0 {
		t.report(fn.Error, at, "istiod does not read a %s%s", kind.Kind, newer)
	}
	switch t := on(kind.V1); {
	case t.minors == 0 || isV1 && !api.Known || kind.Kind == backendTLSPolicy && !isV1:
	case api.Known && api.Release < kind.Release:
		t.report(fn.Error, at,
			"istiod reads a %s only as v1, which the CRDs lack; install Gateway API 1.%d or later first", kind.Kind, kind.Release)
	case !api.Known && !kind.V1.Has(f.from):
		t.reportUndecided(at,
			"istiod reads a %s only as v1; install Gateway API 1.%d or later first, if the cluster has an older one", kind.Kind, kind.Release)
	}
}

func (f *finder) lacksAlphaFlag() bool {
	isUnknown := len(f.Installs()) == 0 || slices.ContainsFunc(f.of(settings.Istiod), (*release).isPartial)
	return !isUnknown && !f.turnsOn(changes.AlphaGatewayAPI)
}

func (f *finder) findAlphaListeners() {
	for _, r := range f.Select(mesh.KubernetesGateway) {
		for _, listener := range node.Items(r.Peek("spec"), "listeners") {
			protocol := node.Get(listener, "protocol")
			t := f.on("gateway-api-version", changes.ListenersNeedFlag[node.Text(protocol)]&f.span)
			if t.minors != 0 && f.IsIstios(r) && f.lacksAlphaFlag() {
				t.report(fn.Error, fn.At(r, protocol),
					"istiod refuses a %s listener unless %s is true; set that", protocol.Value, changes.AlphaGatewayAPI)
			}
		}
	}
}

// isPartial reports whether values that the input lacks may set more.
func (r *release) isPartial() bool { return r.helm != nil && !r.helm.Complete() }
