package yieldcontrollerfields

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var defaultsOmitted = rules.Add(fn.Rule{
	Code: "yield-defaults-omitted", Severity: fn.Info, Unfixed: fn.Warning,
	Summary:  "Argo CD shows a Gateway API resource as OutOfSync for good.",
	Effect:   "The API server fills in defaults inside lists, which Argo CD compares whole under `ServerSideApply=true`. With self-healing it syncs again and again.",
	Advice:   "Run `meshpatch run yield-controller-fields applier=argocd`, which spells the defaults out.",
	Symptoms: []string{`\b(HTTPRoute|GRPCRoute|TLSRoute|TCPRoute|Gateway ?API|backendRefs|parentRefs|certificateRefs).*Out.?Of.?Sync`, `Out.?Of.?Sync.*(HTTPRoute|GRPCRoute|TLSRoute|TCPRoute|Gateway ?API|backendRefs|parentRefs|certificateRefs)`},
})

// crdDefault is a value that the API server puts in a field of an object that is there.
type crdDefault struct {
	field string
	value *node.Node
}

func refDefaults(at, group, kind string) []crdDefault {
	return []crdDefault{{at + ".group", node.String(group)}, {at + ".kind", node.String(kind)}}
}

func filterDefaults(at string) []crdDefault {
	return append(refDefaults(at+".requestMirror.backendRef", "", "Service"),
		crdDefault{at + ".requestMirror.fraction.denominator", node.Int(100)}, crdDefault{at + ".requestRedirect.statusCode", node.Int(302)}, crdDefault{at + ".cors.maxAge", node.Int(5)})
}

var (
	everyPath     = node.Map(node.Entry("type", node.String("PathPrefix")), node.Entry("value", node.String("/")))
	routeDefaults = slices.Concat(
		refDefaults("spec.parentRefs[*]", gateway.APIGroup, "Gateway"), refDefaults("spec.rules[*].backendRefs[*]", "", "Service"),
		[]crdDefault{
			{"spec.rules[*].backendRefs[*].weight", node.Int(1)}, {"spec.rules[*].matches[*].headers[*].type", node.String("Exact")},
			{"spec.rules[*].matches[*].queryParams[*].type", node.String("Exact")}, {"spec.rules[*].matches[*].method.type", node.String("Exact")},
		},
		filterDefaults("spec.rules[*].filters[*]"), filterDefaults("spec.rules[*].backendRefs[*].filters[*]"),
	)
	listenerDefaults = append(refDefaults("spec.listeners[*].tls.certificateRefs[*]", "", "Secret"),
		crdDefault{"spec.listeners[*].allowedRoutes.kinds[*].group", node.String(gateway.APIGroup)}, crdDefault{"spec.addresses[*].type", node.String("IPAddress")})
)

// gatewayDefaults holds the defaults that lie inside atomic lists, which server-side apply owns whole. Listeners are merged by name, so
// their own defaults cause no difference. The source is https://github.com/kubernetes-sigs/gateway-api/tree/v1.6.1/config/crd/standard.
var gatewayDefaults = map[string][]crdDefault{
	"HTTPRoute": append(slices.Clone(routeDefaults),
		crdDefault{"spec.rules[*].matches", node.List(node.Map(node.Entry("path", everyPath)))},
		crdDefault{"spec.rules[*].matches[*].path", everyPath},
		crdDefault{"spec.rules[*].matches[*].path.type", node.String("PathPrefix")}, crdDefault{"spec.rules[*].matches[*].path.value", node.String("/")}),
	"GRPCRoute": routeDefaults, "TLSRoute": routeDefaults, "TCPRoute": routeDefaults, "UDPRoute": routeDefaults,
	"Gateway": listenerDefaults, "ListenerSet": listenerDefaults,
}

// diffedWithDefaults returns the Gateway API resources that Argo CD applies server-side and compares by itself.
// After a client-side apply it leaves out what the last apply did not hold, and a server-side diff has the defaults on both sides.
func (y *yielder) diffedWithDefaults() []*manifest.Resource {
	if len(y.deployers.all) == 0 || slices.ContainsFunc(y.pass.Mesh.Named(mesh.ConfigMap, "", "argocd-cmd-params-cm"), func(r *manifest.Resource) bool {
		return node.Text(r.Root(), "data", "controller.diff.server.side") == "true"
	}) {
		return nil
	}
	return slices.DeleteFunc(y.pass.All(), func(r *manifest.Resource) bool {
		if kind := mesh.KindOf(r); kind.Group != gateway.APIGroup || gatewayDefaults[kind.Name] == nil || r.LocalConfig() {
			return true
		}
		own := r.Annotation(syncOptions)
		return !every(y.deployers.of(r), func(d *deployer) bool {
			serverSide := strings.Contains(own, serverSideOption) || d.hasOption(serverSideOption) && !strings.Contains(own, "ServerSideApply=false")
			return d.applier == argoCD && serverSide && !d.diffsOnServer()
		})
	})
}

func (d *deployer) diffsOnServer() bool {
	const compareOptions = "argocd.argoproj.io/compare-options"
	options := d.Annotation(compareOptions) + node.Text(d.Root(), "spec", "template", "metadata", "annotations", compareOptions)
	return strings.Contains(options, "ServerSideDiff=true")
}

// spellDefaults writes what the API server would, which changes nothing on the cluster.
func (y *yielder) spellDefaults(r *manifest.Resource) {
	var first *node.Node
	var keys []string
	for _, each := range gatewayDefaults[r.Kind()] {
		steps, _ := parsePath(each.field) // a test has passed the table
		for _, at := range steps.find(r.Root()) {
			if !node.IsMap(at.parent) || !node.IsNull(at.value) || y.hiddenFromDiff(claim{&entry{}, at, r}) {
				continue
			}
			node.Set(at.parent, at.key, node.Clone(each.value))
			first = cmp.Or(first, at.parent)
			short := strings.TrimPrefix(strings.TrimPrefix(each.field, "spec."), "rules[*].")
			keys = lists.AppendNew(keys, strings.ReplaceAll(short, "[*]", ""))
		}
	}
	if first != nil {
		y.pass.Report(defaultsOmitted, fn.At(r, first), "%s shows this resource as OutOfSync after every sync, because the API server adds defaults for %s",
			y.deployers.of(r)[0].Resource, strings.Join(keys, ", ")).Changed("spelled them out")
	}
}
