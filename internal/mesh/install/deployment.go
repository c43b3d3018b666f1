package install

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// discovery is both the name of istiod's container and the subcommand that it runs.
const discovery = "discovery"

func fromDeployments(set *manifest.Set) []*Install {
	var installs []*Install
	for _, r := range set.All() {
		if (r.Is("apps", "Deployment") || r.Is("extensions", "Deployment")) && r.Mentions(discovery) && !r.LocalConfig() {
			if container := discoveryContainer(r); container != nil {
				in := fromDeployment(r, container)
				in.RootNamespace = rootNamespace(in, set)
				installs = append(installs, in)
			}
		}
	}
	return installs
}

// discoveryContainer returns the container that runs istiod, or nil.
// Other products have a "discovery" container too, so a label or the image must also point at Istio.
func discoveryContainer(r *manifest.Resource) *node.Node {
	template := node.Get(r.Root(), "spec", "template")
	labels := node.Get(template, "metadata", "labels")
	labelled := node.Text(labels, "app") == "istiod" || slices.Contains([]string{"pilot", "istiod"}, node.Text(labels, "istio"))
	return lists.First(node.Items(template, "spec", "containers"), func(container *node.Node) bool {
		name, _ := istio.SplitImage(node.Text(container, "image"))
		runsDiscovery := node.Text(container, "name") == discovery || slices.Contains(node.Texts(container, "args"), discovery)
		return runsDiscovery && (labelled || slices.Contains([]string{"pilot", "istio-pilot", "istiod"}, name))
	})
}

func fromDeployment(r *manifest.Resource, container *node.Node) *Install {
	labels := r.Labels()
	podLabels := node.Get(r.Root(), "spec", "template", "metadata", "labels")
	_, tag := istio.SplitImage(node.Text(container, "image"))
	var env []values.Layer
	for _, variable := range node.Items(container, "env") {
		env = append(env, values.Layer{Resource: r, Root: node.Get(variable, "value")}.Under(node.Text(variable, "name")))
	}
	flags := values.Merge(env)
	return &Install{
		Resource:  r,
		Namespace: r.Namespace(),
		Revision:  cmp.Or(flags.Text("REVISION"), labels[RevisionLabel], node.Text(podLabels, RevisionLabel), DefaultRevision),
		Version:   istio.VersionIn(tag, labels["operator.istio.io/version"], labels["app.kubernetes.io/version"]),
		Domain:    domainIn(node.Texts(container, "args")),
		Flags:     flags,
	}
}

func domainIn(args []string) (domain string) {
	for i, arg := range args {
		if value, found := strings.CutPrefix(arg, "--domain="); found {
			domain = value
		} else if arg == "--domain" && i+1 < len(args) {
			domain = args[i+1]
		}
	}
	return domain
}

// rootNamespace reads the install's mesh config. It returns "" if the input lacks it.
func rootNamespace(in *Install, set *manifest.Set) string {
	for _, r := range set.List("", "ConfigMap") {
		if r.Name() == Revisioned(configMapName, in.Revision) && r.Namespace() == in.Namespace {
			if config := ConfigIn(r); config != nil {
				return config.RootNamespace()
			}
		}
	}
	return ""
}

// Istiod is that of the default revision's Deployment and Service.
const Istiod = "istiod"

// RevisionServedBy returns the revision that an istiod Service of this name serves, or "" for any other name.
func RevisionServedBy(service string) string {
	if service == Istiod {
		return DefaultRevision
	}
	revision, found := strings.CutPrefix(service, Istiod+"-")
	if !found || strings.HasPrefix(revision, "revision-tag-") || strings.HasSuffix(service, "-remote") {
		return ""
	}
	return revision
}

// FromService returns the install behind a Service, if that is an istiod's own.
func FromService(r *manifest.Resource) (*Install, bool) {
	revision := RevisionServedBy(r.Name())
	if revision == "" {
		return nil, false
	}
	labels := r.Labels()
	named := r.Name() == Revisioned(Istiod, cmp.Or(labels[RevisionLabel], revision))
	labelled := labels["app"] == Istiod || r.Name() == Istiod
	return &Install{Resource: r, Namespace: r.Namespace(), Revision: revision},
		named && labelled && node.Text(r.Peek("spec"), "type") != "ExternalName"
}

var chartFilter = lazy.NewRegexp(`^(?:tcp-)?(?:stats-filter|metadata-exchange|stackdriver-filter|stackdriver-sampling-accesslog-filter)-1\.\d+`)

// ChartFilter returns the name, without its revision, of a telemetry EnvoyFilter of the charts. It gives "" for any other name.
func ChartFilter(name string) string { return chartFilter().FindString(name) }
