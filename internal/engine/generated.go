package engine

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// claim is how good a reason a group has to hold a generated resource.
type claim int

const (
	// strayClaim is that of a unit which is not known to be deployed, such as an IstioOperator beside its output.
	strayClaim claim = iota
	// unplacedClaim and placedClaim are for a resource that goes with none of the group's own, without and with a known cluster.
	unplacedClaim
	placedClaim
	// nearClaim is for one that goes with a resource of the group, such as its gateway.
	nearClaim
	// heldClaim is for one that the group had before the run.
	heldClaim
)

// generated is one group's copy of a generated resource.
type generated struct {
	*outcome
	resource *manifest.Resource
	claim    claim
}

// generateOnce takes back what several groups generated for one cluster, where it would be deployed twice.
// Each group sees the gateways of the others, so each generates a filter for them. The best claim keeps it.
func generateOnce(outcomes []outcome) {
	copies := generatedIn(outcomes)
	slices.SortStableFunc(copies, func(a, b generated) int { return cmp.Compare(b.claim, a.claim) })
	kept := map[unit.Key][]generated{}
	for _, own := range copies {
		key := unit.KeyOf(own.resource)
		if own.claim == heldClaim {
			kept[key] = append(kept[key], own)
			continue
		}
		rival, hasRival := lists.Find(kept[key], own.isDeployedWith)
		other := rival.resource
		if !hasRival {
			other = own.heldByContext()
		}
		switch informed := hasRival && rival.sees(own.group) && !own.sees(rival.group); {
		case other == nil:
			kept[key] = append(kept[key], own)
		case informed || own.claim == strayClaim || sameContent(other, own.resource):
			own.takeBack()
		default:
			own.findings = append(own.findings, fn.EditRefused.At(fn.At(own.resource, nil),
				"would differ from its copy in %s, which goes to the same cluster; name both units with -f, and list the cluster's units in %s",
				other.Source().Unit, unit.SettingsFile))
		}
	}
}

func generatedIn(outcomes []outcome) []generated {
	var copies []generated
	for i := range outcomes {
		o := &outcomes[i]
		for _, r := range o.set.All() {
			switch {
			case o.before[r] != nil:
				if r.Mentions(fn.GeneratedBy) {
					copies = append(copies, generated{o, r, heldClaim})
				}
			case r.Near() != nil && o.set.Holds(r.Near()):
				copies = append(copies, generated{o, r, nearClaim})
			case o.cluster.Name != "":
				copies = append(copies, generated{o, r, placedClaim})
			case o.units[0].Apart:
				copies = append(copies, generated{o, r, strayClaim})
			default:
				copies = append(copies, generated{o, r, unplacedClaim})
			}
		}
	}
	return copies
}

func (g generated) isDeployedWith(other generated) bool {
	switch {
	case g.claim == strayClaim && other.claim != strayClaim:
		return true
	case g.borrows != other.borrows, g.borrows && g.claim < nearClaim && other.claim == heldClaim:
		return true
	case g.claim == nearClaim && other.claim == nearClaim:
		// Two units that each deploy the gateway may well get it from one base, which then gives both the filter.
		return false
	}
	return g.outcome != other.outcome && (g.sees(other.group) || other.sees(g.group))
}

// heldByContext returns the copy of a unit that is only context, and was not run, or nil.
func (g generated) heldByContext() *manifest.Resource {
	key := unit.KeyOf(g.resource)
	for _, u := range g.around {
		if !u.Unchanged {
			continue
		}
		if r := lists.First(u.Set.List(key.Group, key.Kind), func(r *manifest.Resource) bool { return unit.KeyOf(r) == key }); r != nil {
			return r
		}
	}
	return nil
}

// sameContent passes over the metadata, to which a kustomization adds its labels.
func sameContent(a, b *manifest.Resource) bool {
	for key, value := range node.Fields(b.Root()) {
		if key != "metadata" && !node.Equal(value, node.Get(a.Root(), key)) {
			return false
		}
	}
	return a.Annotation(fn.GeneratedBy) == b.Annotation(fn.GeneratedBy)
}

func (g generated) takeBack() {
	g.set.Remove(g.resource)
	g.findings = slices.DeleteFunc(g.findings, func(f *fn.Finding) bool { return f.Resource == g.resource })
}
