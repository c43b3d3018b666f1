package edge

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/node"
)

var istioTooOld = fn.SharedRules.Add(fn.Rule{
	Code: "filter-istio-too-old", Severity: fn.Error,
	Summary: "The gateway runs an Istio older than any that the generated EnvoyFilter is written for.",
	Effect:  "Istio would reject the filter or ignore it.",
	Advice:  "Upgrade Istio. Routes that you ship can be edited on any version.",
})

// Site is the pods that a filter goes on.
type Site struct {
	// Neighbours is the gateway patches of other people's EnvoyFilters that may reach the pods.
	Neighbours []Neighbour

	namespace string
	selector  map[string]string
	// labels is all that is known of the pods' labels.
	labels map[string]string
	// roots holds the namespaces whose resources may reach every proxy.
	roots []string
	// minor is the oldest Istio that may serve the pods, or 0 if it is unknown.
	minor    istio.Minor
	priority *int
	near     *manifest.Resource
}

// Neighbour is one item of an EnvoyFilter's configPatches.
type Neighbour struct {
	Resource *manifest.Resource
	Patch    *node.Node
}

func newSite(pass *fn.Pass, g *gateway.Gateway, wanted *Gateway) *Site {
	s := &Site{namespace: cmp.Or(wanted.Namespace, g.Namespace), selector: g.Selector, labels: g.PodLabels, priority: wanted.Priority}
	if len(wanted.Selector) > 0 {
		s.selector = wanted.Selector
	}
	// The file of an operator's config goes to istioctl, not to the cluster.
	if g.Shape != gateway.Operator && g.Shape != gateway.ControlPlane {
		s.near = g.Resource
	}
	s.readControlPlanes(pass)
	if s.minor = cmp.Or(g.IstioMinor, s.minor); s.minor != 0 && s.minor < istio.Oldest {
		pass.Report(istioTooOld, fn.Place{Resource: g.Resource}, "this needs a filter on the gateway, which needs Istio %s or later, not %s", istio.Oldest, s.minor)
		return nil
	}
	for _, r := range s.Reaching(pass, istioGroup, "EnvoyFilter", "workloadSelector", "labels") {
		for _, patch := range node.Items(r.Root(), "spec", "configPatches") {
			if r.Annotation(fn.GeneratedBy) == "" && slices.Contains([]string{"", "ANY", "GATEWAY"}, node.Text(patch, "match", "context")) {
				s.Neighbours = append(s.Neighbours, Neighbour{r, patch})
			}
		}
	}
	return s
}

func (s *Site) readControlPlanes(pass *fn.Pass) {
	for _, set := range Inputs(pass) {
		for _, plane := range istiod.Find(set) {
			s.roots = append(s.roots, plane.RootNamespace)
			if minor, err := istio.ParseMinor(plane.Version); err == nil && (s.minor == 0 || minor < s.minor) {
				s.minor = minor
			}
		}
		if len(s.roots) > 0 {
			return
		}
	}
	s.roots = []string{istiod.DefaultNamespace}
}

// Reaching returns the resources of a kind that may apply to the pods, by their namespace and the labels
// at selector in their spec. One in the input hides its namesake in the cluster snapshot.
func (s *Site) Reaching(pass *fn.Pass, group, kind string, selector ...string) []*manifest.Resource {
	var found []*manifest.Resource
	seen := map[[2]string]bool{}
	for _, set := range Inputs(pass) {
		for _, r := range set.Select(group, kind) {
			key := [2]string{r.Namespace(), r.Name()}
			inReach := slices.Contains(s.roots, r.Namespace()) || match.SameNamespace(r.Namespace(), s.namespace).Possible()
			if !seen[key] && inReach && s.mayHave(node.TextMap(node.Get(r.Root(), "spec"), selector...)) {
				found = append(found, r)
			}
			seen[key] = true
		}
	}
	return found
}

func (s *Site) mayHave(labels map[string]string) bool {
	for key, value := range labels {
		if own, known := s.labels[key]; known && own != value {
			return false
		}
	}
	return true
}
