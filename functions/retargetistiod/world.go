package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const istiodName = install.Istiod

// service names a Service.
type service struct{ namespace, name string }

func (s service) String() string { return s.namespace + "/" + s.name }

// revision returns the revision that an istiod Service of this name serves, or "" for any other name.
func (s service) revision() string { return install.RevisionServedBy(s.name) }

// plane is a control plane. Its resource is nil when the input does not hold it.
type plane struct {
	namespace, revision string
	resource            *manifest.Resource
}

func (p plane) service() service {
	return service{p.namespace, install.Revisioned(istiodName, p.revision)}
}

func (p plane) String() string { return p.service().String() }

func (p plane) is(other plane) bool { return p.service() == other.service() }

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
	// withServices holds the namespaces of the snapshot's Services, and namespaces its Namespace objects.
	withServices, namespaces map[string]bool
}

func survey(pass *fn.Pass) *world {
	w := &world{Pass: pass}
	w.planes, w.services = installed(pass.Set)
	for _, p := range w.planes {
		if w.services[p.service()] == nil {
			w.services[p.service()] = p.resource
		}
	}
	if pass.Live != nil {
		w.withServices, w.namespaces = map[string]bool{}, map[string]bool{}
		for _, r := range pass.Live.All() {
			if r.Is("", "Service") {
				w.withServices[r.Namespace()] = true
			} else if r.Is("", "Namespace") {
				w.namespaces[r.Name()] = true
			}
		}
		w.livePlanes, w.liveServices = installed(pass.Live)
		for i := range w.livePlanes {
			w.livePlanes[i].resource = nil
		}
	}
	return w
}

// installed returns the control planes and Services of the input alone, or of the cluster alone.
func installed(set *manifest.Set) ([]plane, map[service]*manifest.Resource) {
	view := mesh.Of(set)
	planes := lists.Map(view.Istiods(), func(p *install.Install) plane { return plane{p.Namespace, p.Revision, p.Resource} })
	services := map[service]*manifest.Resource{}
	for _, r := range view.List(mesh.ServiceKind) {
		services[service{r.Namespace(), r.Name()}] = r
	}
	return planes, services
}

// selectMentioning returns the resources of some kinds that may hold one of the words, and parses no others.
func selectMentioning(set *manifest.Set, wanted func(manifest.Identity) bool, words ...string) []*manifest.Resource {
	return slices.DeleteFunc(set.All(), func(r *manifest.Resource) bool {
		return !wanted(r.Identity()) || !slices.ContainsFunc(words, r.Mentions) || r.LocalConfig()
	})
}

func notCRD(id manifest.Identity) bool { return id.Kind != "CustomResourceDefinition" }

func revisioned(base string, p plane) string { return install.Revisioned(base, p.revision) }

// provesAbsent reports whether the snapshot would show the Service if it existed. Without -A, kubectl prints the Services
// of one namespace, and the default one is never empty.
func (w *world) provesAbsent(s service) bool {
	switch {
	case w.liveServices[s] != nil:
		return false
	case w.withServices[s.namespace], len(w.withServices) > 1, len(w.namespaces) > 0 && !w.namespaces[s.namespace]:
		return true
	}
	return len(w.withServices) == 1 && !w.withServices["default"] && !w.namespaces["default"]
}

// readyServices returns the Services with a ready endpoint, or nil if the snapshot holds no EndpointSlices.
func readyServices(live *manifest.Set) map[service]bool {
	slices := live.Select("discovery.k8s.io", "EndpointSlice")
	if len(slices) == 0 {
		return nil
	}
	ready := map[service]bool{}
	for _, r := range slices {
		for _, endpoint := range node.Items(r.Root(), "endpoints") {
			if condition := node.Get(endpoint, "conditions", "ready"); node.IsNull(condition) || node.IsTrue(condition) {
				ready[service{r.Namespace(), r.Labels()[serviceNameLabel]}] = true
			}
		}
	}
	return ready
}
