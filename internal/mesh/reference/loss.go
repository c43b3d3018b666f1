package reference

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Sight is what a source tree knows beyond the two meshes.
type Sight interface {
	// IsWithdrawn reports whether a resource of the later mesh was deployed, and no longer is.
	IsWithdrawn(later *manifest.Resource) bool
	// StillHolds reports whether some unit deploys a resource of the earlier mesh yet.
	StillHolds(earlier *manifest.Resource) bool
	// MayHold reports whether a part that is missing from a namespace has come with the change, or is named like one of the words.
	// With ofIstio it takes only the parts that may install Istio or a gateway.
	MayHold(namespace string, words []string, ofIstio bool) bool
}

// Lost says what harm a change has done if it left the reference without a target, or gives "".
// before and now hold all references of its resource, in the earlier mesh and in the later one.
func (ref *Reference) Lost(before, now []*Reference, sight Sight) string {
	if slices.ContainsFunc(ref.Targets, func(t Target) bool { return !sight.IsWithdrawn(t.Resource) }) {
		return ""
	}
	for _, was := range ref.forerunners(before, now) {
		added := slices.DeleteFunc(ref.words(), func(word string) bool { return slices.Contains(was.words(), word) })
		namespace, ofIstio := ref.namespace, ref.Role == Asks || ref.Role == Listens
		if namespace == "" && !ofIstio && len(was.Targets) > 0 {
			namespace = was.Targets[0].Namespace
		}
		if ref.mayBeMet(was) || sight.MayHold(namespace, added, ofIstio) {
			continue
		}
		if len(was.Targets) == 0 {
			if witness := ref.witnessOf(was); witness != nil {
				return fmt.Sprintf("%s: nothing else selects %s; before the change it selected %s, as another %s still does",
					ref.harm("the pods that it was for"), ref.selector, was.selector, witness.Kind())
			}
		} else if target := was.Targets[0]; !ref.isOutOfSight(target, sight) && ref.misses(was, sight) {
			return fmt.Sprintf("%s: the input has no %s; before the change it led to %s", ref.harm(target.Name), ref, target.Resource)
		}
	}
	return ""
}

// forerunners returns the same reference as it was, or else those that it may have taken the place of.
func (ref *Reference) forerunners(before, now []*Reference) []*Reference {
	var replaced []*Reference
	for _, was := range before {
		isSame := func(other *Reference) bool { return other.Role == was.Role && other.String() == was.String() }
		if isSame(ref) {
			return []*Reference{was}
		}
		if was.Role == ref.Role && !slices.ContainsFunc(now, isSame) {
			replaced = append(replaced, was)
		}
	}
	return replaced
}

// mayBeMet reports whether pods whose labels are known only in part are likely to be what it selects.
func (ref *Reference) mayBeMet(was *Reference) bool {
	return slices.ContainsFunc(ref.possible, func(w *mesh.Workload) bool {
		return w.SharesLabel(ref.selector) || slices.ContainsFunc(was.Targets, podsOf(w).isSame)
	})
}

// isOutOfSight reports whether a target is still deployed, but is no longer context, as when it has become one of two overlays.
func (ref *Reference) isOutOfSight(target Target, sight Sight) bool {
	r := target.Resource
	return len(ref.mesh.Named(mesh.KindOf(r), r.Namespace(), r.Name())) == 0 && sight.StillHolds(r)
}

// misses tells a break from what a change may well mean to do.
func (ref *Reference) misses(was *Reference, sight Sight) bool {
	switch m := ref.mesh; {
	case ref.Role == Attaches:
		return ref.leavesExposed(was, sight)
	case ref.Role == Listens:
		return true
	case ref.Role == Asks:
		// The providers may have moved into values that the input lacks.
		isInPart := func(config *install.Config) bool { return !config.Complete }
		return slices.ContainsFunc(was.mesh.Configs(), isInPart) || !slices.ContainsFunc(m.Configs(), isInPart)
	case ref.Role == Sends && ref.isServedOtherwise(was):
		return false
	case ref.String() == was.String() || spell.IsSlip(ref.name, was.name) || spell.IsSlip(ref.namespace, was.namespace):
		return true
	// Routes are often pointed at what another repository or a controller deploys.
	case ref.Role == Sends:
		return m.Fills(ref.namespace)
	default:
		return m.CoverageIn(ref.namespace) == mesh.Whole && !m.RoutesAreGenerated() && !m.PodsAreGenerated(ref.namespace)
	}
}

// isServedOtherwise reports whether something other than a Service in the input may now answer for the host.
func (ref *Reference) isServedOtherwise(was *Reference) bool {
	m, host := ref.mesh, route.Qualify(ref.name, ref.namespace, ref.mesh.ClusterDomain())
	// An operator, Flagger or Knative makes the Service of a workload that it takes over.
	if m.PodsAreGenerated(ref.namespace) && (m.RoutesAreGenerated() || !was.mesh.PodsAreGenerated(ref.namespace)) {
		return true
	}
	isGateway := func(g *gateway.Gateway) bool {
		return g.Shape != gateway.Service && g.Name == ref.name && match.SameNamespace(g.Namespace, ref.namespace).Possible()
	}
	isEntry := func(r *manifest.Resource) bool { return slices.Contains(node.Texts(r.Root(), "spec", "hosts"), host) }
	return slices.ContainsFunc(m.Gateways(), isGateway) || slices.ContainsFunc(m.List(mesh.ServiceEntry), isEntry)
}

// leavesExposed reports whether a former target is still there, or may be under a new name. A policy that outlives its pods does no harm.
func (ref *Reference) leavesExposed(was *Reference, sight Sight) bool {
	return slices.ContainsFunc(was.Targets, func(target Target) bool {
		earlier := was.peers(was.mesh, target.Namespace)
		return slices.ContainsFunc(was.peers(ref.mesh, target.Namespace), func(peer Target) bool {
			return !sight.IsWithdrawn(peer.Resource) && (peer.isSame(target) || !slices.ContainsFunc(earlier, peer.isSame))
		})
	})
}

// peers returns all in a namespace that is of the sort which the reference names.
func (ref *Reference) peers(m *mesh.Mesh, namespace string) []Target {
	if ref.isToPods() {
		return toPods(m, ref.Role, nil, namespace, nil).Targets
	}
	isElsewhere := func(t Target) bool { return !match.SameNamespace(t.Namespace, namespace).Possible() }
	return slices.DeleteFunc(targetsOf(m.List(ref.kind)), isElsewhere)
}

// witnessOf is for pods that are not in the input. It returns a resource that still selects those which the reference has left,
// unless any speaks for the new selector too.
func (ref *Reference) witnessOf(was *Reference) (witness *manifest.Resource) {
	if !ref.isToPods() || len(was.selector) == 0 || was.selector.Compatible(ref.selector) {
		return nil
	}
	for _, r := range ref.mesh.List(slices.Concat(attaching, []mesh.Kind{mesh.IstioGateway, mesh.ServiceKind})...) {
		selector, reaches := route.SelectorOf(r), match.SameNamespace(r.Namespace(), ref.namespace).Possible()
		if slices.Contains(attaching, mesh.KindOf(r)) {
			selector = policy.AttachmentOf(ref.mesh, r).Selector
		}
		switch {
		case r == ref.Resource || !reaches && mesh.KindOf(r) != mesh.IstioGateway:
		case selector.Includes(ref.selector):
			return nil
		case witness == nil && selector.Includes(was.selector):
			witness = r
		}
	}
	return witness
}

func (ref *Reference) harm(target string) string {
	isPolicy := mesh.KindOf(ref.Resource) == mesh.AuthorizationPolicy
	switch {
	case ref.Role == Attaches:
		return fmt.Sprintf("this %s no longer applies to %s", ref.Resource.Kind(), target)
	case ref.Role == Listens:
		return "nothing listens for this Gateway"
	case ref.Role == Binds:
		return "these routes are no longer served there"
	case isPolicy && ref.Role == Asks:
		return "the requests that this policy matches are denied"
	case isPolicy:
		return "the provider's server cannot be asked about the requests that this policy matches"
	case mesh.KindOf(ref.Resource) == mesh.Telemetry:
		return "nothing is sent to the provider"
	}
	return "requests on this route fail"
}
