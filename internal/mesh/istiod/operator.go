package istiod

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// profilesWithoutPilot install no istiod unless the component is switched on.
var profilesWithoutPilot = []string{"empty", "remote", "external"}

// fromOperators returns the last IstioOperator first, since later overlays win.
func fromOperators(set *manifest.Set) []ControlPlane {
	var planes []ControlPlane
	for _, r := range slices.Backward(set.Select("install.istio.io", "IstioOperator", "IstioControlPlane")) {
		if spec := node.Get(r.Root(), "spec"); installsPilot(spec) {
			planes = append(planes, fromOperator(r, spec))
		}
	}
	return planes
}

func installsPilot(spec *node.Node) bool {
	if enabled := node.Get(spec, "components", "pilot", "enabled"); !node.IsNull(enabled) {
		return node.IsTrue(enabled)
	}
	return !slices.Contains(profilesWithoutPilot, node.Text(spec, "profile"))
}

func fromOperator(r *manifest.Resource, spec *node.Node) ControlPlane {
	pilot, values := node.Get(spec, "components", "pilot"), node.Get(spec, "values")
	istioNamespace := cmp.Or(node.Text(values, "global", "istioNamespace"), node.Text(spec, "namespace"), node.Text(spec, "defaultNamespace"))
	_, imageTag := istio.SplitImage(node.Text(values, "pilot", "image"))
	return ControlPlane{
		Resource:  r,
		Namespace: cmp.Or(node.Text(pilot, "namespace"), istioNamespace, DefaultNamespace),
		Revision:  cmp.Or(node.Text(spec, "revision"), node.Text(values, "revision"), DefaultRevision),
		Version: istio.VersionIn(cmp.Or(
			imageTag, node.Text(values, "pilot", "tag"), node.Text(pilot, "tag"),
			node.Text(values, "global", "tag"), node.Text(spec, "tag"))),
		RootNamespace: cmp.Or(node.Text(spec, "meshConfig", "rootNamespace"), node.Text(values, "meshConfig", "rootNamespace"), istioNamespace),
	}
}
