package istiod

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// discovery is both the name of istiod's container and the subcommand that it runs.
const discovery = "discovery"

func fromDeployments(set *manifest.Set) []ControlPlane {
	var planes []ControlPlane
	var configMaps []*manifest.Resource
	for _, r := range set.All() {
		switch {
		case r.Is("", "ConfigMap") && strings.HasPrefix(r.Name(), "istio"):
			configMaps = append(configMaps, r)
		case (r.Is("apps", "Deployment") || r.Is("extensions", "Deployment")) && r.Mentions(discovery) && !r.LocalConfig():
			if container := discoveryContainer(r); container != nil {
				planes = append(planes, fromDeployment(r, container))
			}
		}
	}
	for i, plane := range planes {
		planes[i].RootNamespace = rootNamespace(plane, configMaps)
	}
	return planes
}

// discoveryContainer returns the container that runs istiod, or nil.
// Other products have a "discovery" container too, so a label or the image must also point at Istio.
func discoveryContainer(r *manifest.Resource) *node.Node {
	template := node.Get(r.Root(), "spec", "template")
	labels := node.Get(template, "metadata", "labels")
	labelled := node.Text(labels, "app") == "istiod" || slices.Contains([]string{"pilot", "istiod"}, node.Text(labels, "istio"))
	for _, container := range node.Items(template, "spec", "containers") {
		name, _ := istio.SplitImage(node.Text(container, "image"))
		runsDiscovery := node.Text(container, "name") == discovery || slices.Contains(node.Texts(container, "args"), discovery)
		if runsDiscovery && (labelled || slices.Contains([]string{"pilot", "istio-pilot", "istiod"}, name)) {
			return container
		}
	}
	return nil
}

func fromDeployment(r *manifest.Resource, container *node.Node) ControlPlane {
	labels := r.Labels()
	podLabels := node.Get(r.Root(), "spec", "template", "metadata", "labels")
	_, tag := istio.SplitImage(node.Text(container, "image"))
	return ControlPlane{
		Resource:  r,
		Namespace: r.Namespace(),
		Revision:  cmp.Or(env(container, "REVISION"), labels[RevisionLabel], node.Text(podLabels, RevisionLabel), DefaultRevision),
		Version:   istio.VersionIn(tag, labels["operator.istio.io/version"], labels["app.kubernetes.io/version"]),
	}
}

// Env returns one of istiod's environment variables, or "" if it is not set or the Deployment is not in the input.
func (c ControlPlane) Env(name string) string { return env(discoveryContainer(c.Resource), name) }

// Domain returns the cluster's DNS suffix as istiod is told it, or "".
func (c ControlPlane) Domain() string {
	args := node.Texts(discoveryContainer(c.Resource), "args")
	for i, arg := range args {
		if arg == "--domain" && i+1 < len(args) {
			return args[i+1]
		}
		if domain, found := strings.CutPrefix(arg, "--domain="); found {
			return domain
		}
	}
	return node.Text(c.Resource.Root(), "spec", "values", "global", "proxy", "clusterDomain")
}

func env(container *node.Node, name string) string {
	for _, variable := range node.Items(container, "env") {
		if node.Text(variable, "name") == name {
			return node.Text(variable, "value")
		}
	}
	return ""
}

// rootNamespace reads the plane's mesh config. It returns "" if the input lacks it.
func rootNamespace(plane ControlPlane, configMaps []*manifest.Resource) string {
	for _, r := range configMaps {
		if r.Name() != Revisioned("istio", plane.Revision) || r.Namespace() != plane.Namespace || r.LocalConfig() {
			continue
		}
		if mesh := MeshConfig(r); mesh != nil {
			// Without the key, istiod falls back to istio-system wherever it runs.
			return cmp.Or(node.Text(mesh, "rootNamespace"), DefaultNamespace)
		}
	}
	return ""
}

// MeshConfig parses the mesh config in a ConfigMap. It returns nil if there is none, or if it is not YAML.
func MeshConfig(configMap *manifest.Resource) *node.Node {
	text := node.Text(configMap.Root(), "data", "mesh")
	if mesh, err := manifest.ParseText(text); text != "" && err == nil {
		return mesh
	}
	return nil
}
