// Package installtest holds what meshpatch derives from a chart's values to what the chart renders.
package installtest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Chart reads a release that "helm template" would render, with its values in a file values.yaml.
func Chart(t testing.TB, name settings.Chart, version, release, namespace, text string) *install.Chart {
	t.Helper()
	_, documents, err := manifest.OpenSource("values.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return install.Read(&values.Release{
		Deployer: values.ArgoCD, Resource: documents[0], Name: release, Namespace: namespace, Chart: string(name), Version: version,
		Layers: []values.Layer{{Resource: documents[0], Root: documents[0].Root()}},
	}, name)
}

// Mesh returns the mesh of the charts alone.
func Mesh(charts ...*install.Chart) (*mesh.Mesh, *manifest.Set) {
	set := &manifest.Set{}
	for _, c := range charts {
		for _, implied := range c.Implied() {
			implied.AddTo(set, implied.Root, "")
		}
	}
	return mesh.New(mesh.Sources{Input: set, Charts: charts}), set
}

// Compare fails if the two meshes answer differently, or if an implied field is not as the chart renders it.
func Compare(t *testing.T, charts []*install.Chart, rendered string) {
	t.Helper()
	derived, implied := Mesh(charts...)
	real := fntest.Load(t, rendered)
	got, want := answers(derived), answers(mesh.Of(real))
	for _, question := range slices.Sorted(maps.Keys(merged(got, want))) {
		if got[question] != want[question] {
			t.Errorf("%s\nfrom the values: %s\nfrom the output: %s", question, got[question], want[question])
		}
	}
	for _, r := range implied.All() {
		if namesake := real.Namesake(r.Root()); namesake == nil {
			t.Errorf("the charts render no %s", r)
		} else {
			within(t, r.String()+" ", "", r.Root(), namesake.Root())
		}
	}
}

func merged(a, b map[string]string) map[string]string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return all
}

// unlike matches the fields that hold the chart's version, for which Istio's source has a placeholder,
// and those that answers compares by their meaning.
var unlike = regexp.MustCompile(`(app\.kubernetes\.io/version|helm\.sh/chart)\]?$|\.image$|\.args$|^data\.mesh$|\.targetPort$`)

func within(t *testing.T, resource, field string, part, whole *node.Node) {
	t.Helper()
	switch {
	case unlike.MatchString(field):
	case node.IsMap(part):
		for key, value := range node.Fields(part) {
			within(t, resource, node.JoinPath(field, key), value, node.Get(whole, key))
		}
	case node.IsList(part) && !slices.ContainsFunc(node.Items(part), func(item *node.Node) bool { return node.Text(item, "name") == "" }):
		for _, item := range node.Items(part) {
			var namesake *node.Node
			for _, other := range node.Items(whole) {
				if node.Text(other, "name") == node.Text(item, "name") {
					namesake = other
				}
			}
			within(t, resource, field+"["+node.Text(item, "name")+"]", item, namesake)
		}
	case !node.Equal(part, whole):
		t.Errorf("%s%s is %s, and the chart renders %s", resource, field, show(part), show(whole))
	}
}

func show(n *node.Node) string {
	if n == nil {
		return "nothing"
	}
	return node.JSON(n)
}

func answers(m *mesh.Mesh) map[string]string {
	all := map[string]string{"mesh": fmt.Sprint(m.Version(), m.RootNamespaces(), m.ClusterDomain(), m.Revisions())}
	for _, in := range m.Installs() {
		all["install "+in.Revision] = fmt.Sprintln(in.Namespace, in.Version, in.RootNamespace, in.Domain)
		for _, flag := range []string{"PILOT_ENABLE_AMBIENT", "PILOT_ENABLE_ALPHA_GATEWAY_API", "PILOT_SCOPE_GATEWAY_TO_NAMESPACE"} {
			all["install "+in.Revision+" "+flag] = in.Env(flag)
		}
	}
	for _, c := range m.Configs() {
		flatten(all, "config "+c.Revision, c.Get())
		// The tracer that older charts assume bears on no rule.
		delete(all, "config "+c.Revision+".defaultConfig.tracing.zipkin.address")
	}
	for _, g := range m.Gateways() {
		annotations := node.TextMap(g.Resource.Root(), "metadata", "annotations")
		all["gateway "+g.String()] = fmt.Sprintln(g.Shape, g.Role, g.Type, g.Ports, g.Selector, annotations)
	}
	for _, w := range m.Workloads() {
		labels := maps.Clone(w.Labels)
		for key := range labels {
			if unlike.MatchString(key) {
				labels[key] = "a version"
			}
		}
		// Only its own labels select a pod, so a missing one of Istio's is never taken for absent.
		delete(labels, "service.istio.io/canonical-name")
		delete(labels, "service.istio.io/canonical-revision")
		topology, _ := m.ProxySetting(w, "gatewayTopology")
		var ports []string
		for _, s := range m.ServicesOf(w) {
			ports = append(ports, fmt.Sprint(s.Name(), gateway.PortsOf(s.Root(), w)))
		}
		slices.Sort(ports)
		all["pods "+w.String()] = fmt.Sprintln(w.Proxy, labels, w.Injected(m.Namespace(w.Namespace)), show(topology), ports)
	}
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		for _, r := range m.List(mesh.Kind{Group: "admissionregistration.k8s.io", Name: kind}) {
			for _, hook := range node.Items(r.Root(), "webhooks") {
				all[r.String()+" "+node.Text(hook, "name")] = "failurePolicy " + node.Text(hook, "failurePolicy")
			}
		}
	}
	return all
}

func flatten(into map[string]string, path string, n *node.Node) {
	if !node.IsMap(n) {
		var value any
		_ = node.Decode(n, &value) // Any node decodes into an interface.
		into[path] = fmt.Sprint(value)
	}
	for key, value := range node.Fields(n) {
		flatten(into, path+"."+key, value)
	}
}
