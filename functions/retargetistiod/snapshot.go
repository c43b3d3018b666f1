package retargetistiod

import (
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// coverage is what a snapshot lists, from which follows what it leaves out.
type coverage struct {
	// withServices holds the namespaces of its Services, and namespaces its Namespace objects.
	withServices, namespaces map[string]bool
}

func coverageOf(live *manifest.Set) coverage {
	c := coverage{map[string]bool{}, map[string]bool{}}
	for _, r := range live.All() {
		if r.Is("", "Service") {
			c.withServices[r.Namespace()] = true
		} else if r.Is("", "Namespace") {
			c.namespaces[r.Name()] = true
		}
	}
	return c
}

// includes reports whether the snapshot would show a Service of the namespace. Without -A, kubectl prints the Services
// of one namespace, and the default one is never empty.
func (c coverage) includes(namespace string) bool {
	switch {
	case c.withServices[namespace], len(c.withServices) > 1, len(c.namespaces) > 0 && !c.namespaces[namespace]:
		return true
	default:
		return len(c.withServices) == 1 && !c.withServices["default"] && !c.namespaces["default"]
	}
}

// provesAbsent reports whether the snapshot would show the Service if it existed.
func (w *world) provesAbsent(s service) bool {
	return w.Live != nil && w.liveServices[s] == nil && w.listed.includes(s.namespace)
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
