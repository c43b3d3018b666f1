package judge

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/edits"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// assumptions are the workloads that both sides get for changed policies and filters which select none.
// In a repository the real ones often come from a remote chart.
type assumptions struct {
	resources []*manifest.Resource
	proxies   []string
	byChange  map[*edits.Change][]string
}

func (a assumptions) has(proxy string) bool { return slices.Contains(a.proxies, proxy) }

var selectingKinds = []mesh.Kind{
	mesh.AuthorizationPolicy, mesh.RequestAuthentication, mesh.PeerAuthentication, mesh.EnvoyFilter, mesh.WasmPlugin, mesh.TrafficExtension,
}

// selection is the pods that a resource is for.
type selection struct {
	namespace string
	labels    match.Labels
	isGateway bool
}

func (d *clusterDiff) assumeWorkloads() error {
	if d.ConfigOnly || d.Workloads != nil || d.Envoy == nil {
		return nil
	}
	d.assumed.byChange = map[*edits.Change][]string{}
	m := d.after.input.Mesh(mesh.Given{})
	var wanted []selection
	for _, change := range d.changes {
		if r := change.Resource(); d.context[r] || !slices.Contains(selectingKinds, mesh.KindOf(r)) || change.OfAccess() == nil {
			continue
		}
		for _, each := range d.lacked(m, change) {
			at := slices.IndexFunc(wanted, func(other selection) bool {
				return other.namespace == each.namespace && maps.Equal(other.labels, each.labels)
			})
			if at < 0 {
				at, wanted = len(wanted), append(wanted, each)
				d.assumed.proxies = append(d.assumed.proxies, d.assumed.nameFor(each))
			}
			wanted[at].isGateway = wanted[at].isGateway || each.isGateway
			d.assumed.byChange[change] = slices.Compact(append(d.assumed.byChange[change], d.assumed.proxies[at]))
		}
	}
	set := &manifest.Set{}
	for i, each := range wanted {
		if err := set.Load(d.assumed.proxies[i], each.manifests(d.assumed.proxies[i])); err != nil {
			return err
		}
	}
	d.assumed.resources = set.All()
	return nil
}

// lacked returns what each copy of a resource selects, or nil if one of them selects something in the input, or is for ztunnel.
func (d *clusterDiff) lacked(m *mesh.Mesh, change *edits.Change) (selections []selection) {
	forGateway := func(patch *node.Node) bool { return node.Text(patch, "match", "context") == "GATEWAY" }
	for _, r := range []*manifest.Resource{change.Before, change.After} {
		if r == nil {
			continue
		}
		attachment := policy.AttachmentOf(m, r)
		each := selection{proxyconfig.NamespaceOf(r), attachment.Selector, slices.ContainsFunc(node.Items(r.Root(), "spec", "configPatches"), forGateway)}
		if len(attachment.Targets) > 0 || m.Namespace(each.namespace).Ambient() || d.before.holds(each) || d.after.holds(each) {
			return nil
		}
		selections = append(selections, each)
	}
	return selections
}

func (s *side) holds(wanted selection) bool {
	workloads := slices.Collect(maps.Values(s.Unproxied))
	for _, p := range s.Proxies {
		workloads = append(workloads, p.Workload)
	}
	return slices.ContainsFunc(workloads, func(w *workload.Workload) bool {
		inScope := wanted.namespace == s.RootNamespace || wanted.namespace == cmp.Or(w.Namespace, "default")
		return inScope && w.Labels.Includes(wanted.labels)
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameFor goes by the value of the last label, which is app.kubernetes.io/name among the usual ones.
func (a assumptions) nameFor(s selection) string {
	const maxLength = 40
	word := "workload"
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		word = notInName.ReplaceAllString(strings.ToLower(s.labels[key]), "-")
	}
	name := strings.TrimRight(s.namespace+"/assumed-"+word[:min(len(word), maxLength)], "-")
	if a.has(name) {
		return fmt.Sprint(name, "-", len(a.proxies))
	}
	return name
}

const (
	assumedWorkload = `
{apiVersion: apps/v1, kind: Deployment, metadata: %[1]s,
 spec: {template: {metadata: {labels: %[2]s}, spec: {containers: [{name: istio-proxy, args: [proxy, %[3]s]}]}}}}
---
{apiVersion: v1, kind: Service, metadata: %[1]s, spec: {selector: %[2]s, ports: [{name: http, port: 80, targetPort: 8080}]}}
`
	assumedRoutes = `---
{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: %[1]s,
 spec: {selector: %[2]s, servers: [{hosts: ['*'], port: {name: http, number: 80, protocol: HTTP}}]}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: %[1]s,
 spec: {hosts: ['*'], gateways: [%[3]s], http: [{route: [{destination: {host: assumed-backend}}]}]}}
`
)

func (s selection) manifests(proxy string) []byte {
	_, name, _ := strings.Cut(proxy, "/")
	own := map[string]string{"meshpatch.dev/assumed": name}
	maps.Copy(own, s.labels)
	metadata, labels := node.JSON(node.StringMap(map[string]string{"namespace": s.namespace, "name": name})), node.JSON(node.StringMap(own))
	if s.isGateway {
		return fmt.Appendf(fmt.Appendf(nil, assumedWorkload, metadata, labels, "router"), assumedRoutes, metadata, labels, name)
	}
	return fmt.Appendf(nil, assumedWorkload, metadata, labels, "sidecar")
}
