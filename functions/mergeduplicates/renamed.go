package mergeduplicates

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	// mergeInto marks a copy that was renamed to get past kustomize, and holds its real name.
	mergeInto = "meshpatch.dev/merge-into"
	// previousNames is where kustomize keeps the names that a resource had before a prefix or suffix.
	previousNames = "internal.config.kubernetes.io/previousNames"
)

var targetUnclear = rules.Add(fn.Rule{
	Code: "merge-target-unclear", Severity: fn.Error,
	Summary: "A copy was not merged: its `merge-into` annotation matches no resource, or several.",
	Effect:  "The copy would be applied under its temporary name, and the real resource without its fields.",
	Advice:  "Name a resource of the same kind and namespace that is in the input and has no such annotation itself.",
})

// joinTargets puts each renamed copy last in the group that its annotation names.
func (g *grouper) joinTargets(renamed []*manifest.Resource, names []name) {
	if len(renamed) == 0 {
		return
	}
	formerly := g.formerNames(names)
	for _, r := range renamed {
		wanted := name{kindOf(r.Identity()), r.Annotation(mergeInto)}
		targets := g.targetsFor(r, []name{wanted})
		if len(targets) == 0 {
			targets = g.targetsFor(r, formerly[wanted])
		}
		switch owner := r.Source().Owner; {
		case len(targets) == 1:
			targets[0].copies = append(targets[0].copies, r)
		case len(targets) == 0 && g.isOwnedElsewhere(wanted, owner):
			g.pass.Report(copiesApart, fn.At(r, nil), "is %s, and is left for kustomize to merge into %s", describeOwner(owner), wanted.name)
		default:
			g.reportTargets(r, wanted, targets, names)
		}
	}
}

func (g *grouper) formerNames(names []name) map[name][]name {
	formerly := map[name][]name{}
	for _, key := range names {
		for _, r := range g.byName[key] {
			for _, former := range commaList(r.Annotation(previousNames)) {
				old := name{key.kind, former}
				formerly[old] = lists.AppendNew(formerly[old], key)
			}
		}
	}
	return formerly
}

// targetsFor returns the groups with r's destination. A copy that states none fits any.
func (g *grouper) targetsFor(r *manifest.Resource, names []name) []*group {
	to, all := g.destinationOf(r), lists.FlatMap(names, g.groupsOf)
	exact := lists.Filter(all, func(each *group) bool { return each.destination == to })
	if len(exact) == 0 && to == (destination{owner: to.owner}) {
		return lists.Filter(all, func(each *group) bool { return each.owner == to.owner })
	}
	return exact
}

func (g *grouper) reportTargets(r *manifest.Resource, wanted name, targets []*group, names []name) {
	at := fn.At(r, node.Get(r.Root(), "metadata", "annotations", mergeInto))
	switch others := g.groupsOf(wanted); {
	case len(targets) > 1:
		g.pass.Report(targetUnclear, at, "%q fits both %s and %s; give this copy the namespace and present name of one",
			wanted.name, targets[0].copies[0], targets[1].copies[0])
	case len(others) > 0:
		g.pass.Report(targetUnclear, at, "%s is applied elsewhere than this copy; give both one namespace and the same cluster selectors",
			others[0].copies[0])
	default:
		var candidates []string
		for _, key := range names {
			if key.kind == wanted.kind && key != wanted {
				candidates = append(candidates, key.name)
			}
		}
		g.pass.Report(targetUnclear, at, "the input has no %s named %q to merge into%s",
			r.Kind(), wanted.name, spell.Hint(wanted.name, candidates))
	}
}
