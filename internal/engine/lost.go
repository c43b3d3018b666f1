package engine

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/reference"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// This file finds what was there in the earlier tree, is still needed, and is gone.
// That is an error only where a missing part makes the checks hold theirs back. Elsewhere they are the judge.

// referrer is a resource with references, in one group.
type referrer struct {
	*manifest.Resource
	in   deployedUnit
	mesh *mesh.Mesh
}

// referrerName is what stays of a referrer that moves to another unit or namespace.
type referrerName struct {
	cluster string
	kind    mesh.Kind
	name    string
}

func (c *comparison) referrers(t *Tree, verdicts []verdict) map[referrerName][]referrer {
	all := map[referrerName][]referrer{}
	for _, v := range verdicts {
		if v.mesh == nil || c.isSame[v.digest] {
			continue
		}
		for _, r := range reference.Holders(v.mesh) {
			name := referrerName{v.cluster.Name, mesh.KindOf(r), r.Name()}
			all[name] = append(all[name], referrer{r, t.deployedAs(v.cluster.Name, r.Source().Unit), v.mesh})
		}
	}
	return all
}

// forerunner returns what a referrer was: the one in its place, or else one that has left its own.
func (r referrer) forerunner(before, now []referrer) (referrer, bool) {
	isAt := func(place referrer) func(referrer) bool {
		return func(other referrer) bool { return other.in == place.in && other.Namespace() == place.Namespace() }
	}
	if was, found := lists.Find(before, isAt(r)); found {
		return was, true
	}
	return lists.Find(before, func(was referrer) bool {
		return (was.in == r.in || was.Namespace() == r.Namespace()) && !slices.ContainsFunc(now, isAt(was))
	})
}

// lostReferences takes the verdicts of both trees, and returns further findings for each of today's.
func (c *comparison) lostReferences(now, before []verdict) []fn.Findings {
	losses := make([]fn.Findings, len(now))
	later, earlier := c.referrers(c.now, now), c.referrers(c.old, before)
	for i, v := range now {
		if v.mesh == nil || c.isSame[v.digest] {
			continue
		}
		sight := c.sightOf(v.cluster.Name)
		for _, r := range reference.Holders(v.mesh) {
			name := referrerName{v.cluster.Name, mesh.KindOf(r), r.Name()}
			was, found := referrer{r, c.now.deployedAs(v.cluster.Name, r.Source().Unit), v.mesh}.forerunner(earlier[name], later[name])
			if !found {
				continue
			}
			references, former := reference.In(v.mesh, r), reference.In(was.mesh, was.Resource)
			for _, ref := range references {
				if harm := ref.Lost(former, references, sight); harm != "" {
					rule := fn.ReferenceMayBeLost
					if ref.IsHeldBack() {
						rule = fn.ReferenceLost
					}
					f := rule.At(fn.At(r, ref.Node), "%s", harm)
					f.Topic = topicOf(ref)
					losses[i] = append(losses[i], f)
				}
			}
		}
	}
	return losses
}

func topicOf(ref *reference.Reference) fn.Topic {
	switch {
	case mesh.KindOf(ref.Resource) == mesh.EnvoyFilter:
		return fn.EnvoyFilters
	case ref.Role == reference.Attaches || ref.Role == reference.Asks:
		return fn.Policy
	}
	return fn.Routing
}

// lostUnits reports the units that had resources of Istio's, and that their deployers still want but can no longer get.
// What such a unit has today may not mention Istio at all.
func (c *comparison) lostUnits() fn.Findings {
	earlier := map[string][]*unit.Unit{}
	for _, u := range c.old.Units {
		earlier[u.Cluster] = append(earlier[u.Cluster], u)
	}
	sources := map[string]manifest.Source{}
	for _, u := range c.now.Units {
		hadMesh := func(isSame func(was *unit.Unit) bool) bool {
			return !u.Unchanged && slices.ContainsFunc(earlier[u.Cluster], func(was *unit.Unit) bool {
				return was.Err == nil && isSame(was) && holdsMesh(was, c.old.charts[was])
			})
		}
		if u.Err != nil && isBroken(u) && hadMesh(func(was *unit.Unit) bool { return c.old.NameOf(was) == c.now.NameOf(u) }) {
			sources[c.now.placeOf(u)] = manifest.Source{
				Unit: u.Name, Unrendered: "cannot be rendered: " + u.Err.Error(), Remedy: "before the change it had resources of Istio's",
			}
		}
		for _, p := range u.NotFound {
			wasFound := func(was *unit.Unit) bool {
				return was.From.Source == p.Source && (was.From.Dir == p.Dir || was.From.By == p.By)
			}
			wasAbsent := func(was *unit.Unit) bool { return slices.Contains(was.NotFound, p) }
			if hadMesh(wasFound) && !slices.ContainsFunc(earlier[u.Cluster], wasAbsent) {
				sources[c.now.placeOf(u)] = manifest.Source{
					Unit: u.Name, Unrendered: "deploys " + p.Dir + ", which does not exist, where before the change it got resources of Istio's",
					Remedy: "correct the path, or remove " + p.By + " too",
				}
			}
		}
	}
	return fn.Broken.AtUnrendered(unrenderedSet(sources))
}

// holdsMesh reports whether a unit has resources of Istio's, an install or a gateway.
func holdsMesh(u *unit.Unit, charts []*install.Chart) bool {
	if u.Set == nil {
		return false
	}
	own := mesh.Of(u.Set)
	return len(charts) > 0 || slices.ContainsFunc(u.Set.All(), isMeshResource) || len(own.Installs())+len(own.Gateways()) > 0
}

// sight answers for one cluster what its meshes cannot.
type sight struct {
	*comparison
	cluster string
	// parts holds those that the cluster lacks today, and lacked the identities of those that it lacked before.
	parts  []absentPart
	lacked map[string]bool
}

func (c *comparison) sightOf(cluster string) *sight {
	return lazy.Entry(c.sights, cluster, func() *sight {
		s := &sight{comparison: c, cluster: cluster, parts: absentParts(c.now.Units, cluster), lacked: map[string]bool{}}
		for _, part := range absentParts(c.old.Units, cluster) {
			s.lacked[c.old.withoutCopy(part.identity)+part.revision] = true
		}
		return s
	})
}

// holders returns the units that deploy a resource to the cluster, or that may.
func (s *sight) holders(all holdings, r *manifest.Resource) []*unit.Unit {
	return slices.DeleteFunc(slices.Clone(all[unit.KeyOf(r)]), func(u *unit.Unit) bool { return u.Cluster != "" && u.Cluster != s.cluster })
}

func isDeployed(u *unit.Unit) bool { return u.Deployed }

func (s *sight) IsWithdrawn(r *manifest.Resource) bool {
	return s.deployersKnown && slices.ContainsFunc(s.holders(s.held, r), isDeployed) && !slices.ContainsFunc(s.holders(s.holds, r), isDeployed)
}

func (s *sight) StillHolds(r *manifest.Resource) bool {
	own := s.old.deployedAs(s.cluster, r.Source().Unit).name
	return !s.IsWithdrawn(r) && slices.ContainsFunc(s.holders(s.holds, r), func(u *unit.Unit) bool {
		// Another overlay that always had its own copy stands in for nothing.
		hadIt := slices.ContainsFunc(s.holders(s.held, r), func(was *unit.Unit) bool { return s.old.NameOf(was) == s.now.NameOf(u) })
		return !u.Apart && (s.now.NameOf(u) == own || !hadIt)
	})
}

func (s *sight) MayHold(namespace string, words []string, ofIstio bool) bool {
	return slices.ContainsFunc(s.parts, func(part absentPart) bool {
		if !part.reaches(namespace) || ofIstio && !part.mayHoldGateway() {
			return false
		}
		return !s.lacked[part.identity+part.revision] || slices.ContainsFunc(words, part.isNamedLike)
	})
}

// holdings gives the units that have each resource.
type holdings map[unit.Key][]*unit.Unit

func holdingsOf(units []*unit.Unit) holdings {
	all := holdings{}
	for _, u := range units {
		for _, r := range u.Set.All() {
			all[unit.KeyOf(r)] = append(all[unit.KeyOf(r)], u)
		}
	}
	return all
}
