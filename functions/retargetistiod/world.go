package retargetistiod

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	istiodName = "istiod"
	tagLabel   = "istio.io/tag"
)

// service names a Service.
type service struct{ namespace, name string }

func (s service) String() string { return s.namespace + "/" + s.name }

// revision returns the revision that an istiod Service of this name serves, or "" for any other name.
func (s service) revision() string {
	if s.name == istiodName {
		return istiod.DefaultRevision
	}
	revision, found := strings.CutPrefix(s.name, istiodName+"-")
	if !found || strings.HasPrefix(revision, "revision-tag-") || strings.HasSuffix(s.name, "-remote") {
		return ""
	}
	return revision
}

// plane is a control plane. Its resource is nil when the input does not hold it.
type plane struct {
	namespace, revision string
	resource            *manifest.Resource
}

func (p plane) service() service {
	return service{p.namespace, istiod.Revisioned(istiodName, p.revision)}
}

func (p plane) String() string { return p.service().String() }

func (p plane) is(other plane) bool { return p.service() == other.service() }

// isOperator reports whether the input describes the plane without rendering it.
func (p plane) isOperator() bool {
	return p.resource != nil && p.resource.Identity().Group() == "install.istio.io"
}

// isPilot reports whether the plane is laid out as before Istio 1.5, without an istiod Service.
func (p plane) isPilot() bool { return p.resource != nil && p.resource.Name() == "istio-pilot" }

func matching(planes []plane, wanted Istiod) []plane {
	return slices.DeleteFunc(slices.Clone(planes), func(p plane) bool {
		return wanted.Namespace != "" && p.namespace != wanted.Namespace || wanted.Revision != "" && p.revision != wanted.Revision
	})
}

// world is the control planes and Services of the input and of the cluster.
type world struct {
	*fn.Pass
	planes, livePlanes     []plane
	services, liveServices map[service]*manifest.Resource
	listed                 coverage
}

func survey(pass *fn.Pass) *world {
	w := &world{Pass: pass, services: servicesOf(pass.Set)}
	w.planes = planesOf(pass.Set)
	for _, p := range w.planes {
		if w.services[p.service()] == nil {
			w.services[p.service()] = p.resource
		}
	}
	if pass.Live != nil {
		w.liveServices, w.listed = servicesOf(pass.Live), coverageOf(pass.Live)
		for _, p := range planesOf(pass.Live) {
			w.livePlanes = append(w.livePlanes, plane{namespace: p.namespace, revision: p.revision})
		}
	}
	return w
}

// candidates are the control planes that an empty config could mean.
func (w *world) candidates() []plane {
	if len(w.planes) > 0 {
		return w.planes
	}
	return w.livePlanes
}

func servicesOf(set *manifest.Set) map[service]*manifest.Resource {
	services := map[service]*manifest.Resource{}
	for _, r := range set.All() {
		if r.Is("", "Service") && !r.LocalConfig() {
			services[service{r.Namespace(), r.Name()}] = r
		}
	}
	return services
}

// planesOf takes an istiod Service for a control plane too, since a snapshot holds no Deployments.
// An IstioOperator counts only when nothing is rendered: it may be a mere overlay.
func planesOf(set *manifest.Set) []plane {
	var rendered, described []plane
	for _, found := range istiod.Find(set) {
		if p := (plane{found.Namespace, found.Revision, found.Resource}); found.Rendered() {
			rendered = append(rendered, p)
		} else {
			described = append(described, p)
		}
	}
	for _, r := range set.All() {
		if !r.Is("", "Service") {
			continue
		}
		p := plane{r.Namespace(), service{name: r.Name()}.revision(), r}
		if p.revision != "" && isIstiodService(r) && !slices.ContainsFunc(rendered, p.is) {
			rendered = append(rendered, p)
		}
	}
	if len(rendered) == 0 {
		return described
	}
	return rendered
}

func isIstiodService(r *manifest.Resource) bool {
	labels := r.Labels()
	revision := cmp.Or(labels[istiod.RevisionLabel], service{name: r.Name()}.revision())
	named := r.Name() == istiod.Revisioned(istiodName, revision)
	labelled := labels["app"] == istiodName || r.Name() == istiodName
	return named && labelled && !isExternal(r) && !r.LocalConfig()
}

func isExternal(r *manifest.Resource) bool {
	return node.Text(r.Peek("spec"), "type") == "ExternalName"
}

// selectMentioning returns the resources of some kinds that may hold one of the words, and parses no others.
func selectMentioning(set *manifest.Set, wanted func(manifest.Identity) bool, words ...string) []*manifest.Resource {
	return slices.DeleteFunc(set.All(), func(r *manifest.Resource) bool {
		return !wanted(r.Identity()) || !slices.ContainsFunc(words, r.Mentions) || r.LocalConfig()
	})
}

func notCRD(id manifest.Identity) bool { return id.Kind != "CustomResourceDefinition" }

func revisioned(base string, p plane) string { return istiod.Revisioned(base, p.revision) }
