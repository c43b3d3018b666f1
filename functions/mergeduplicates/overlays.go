package mergeduplicates

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file holds the copies that belong to different kustomizations or charts. They are never merged,
// because every overlay that uses only one of them would change.

var copiesApart = rules.Add(fn.Rule{
	Code: "merge-copies-apart", Severity: fn.Info,
	Summary: "Two copies were not merged, as they belong to different kustomizations or charts.",
	Advice:  "If they are applied together, render them and give `merge-duplicates` the result.",
})

var basesOverlap = rules.Add(fn.Rule{
	Code: "merge-bases-overlap", Severity: fn.Error,
	Summary: "kustomize refuses to build: a kustomization gets one resource twice.",
	Effect:  "The copies come from different kustomizations, so nothing in this one is deployed.",
	Advice: "Turn one copy into a patch, or rename it and annotate it `meshpatch.dev/merge-into`. " +
		"Merging the files would change every other overlay that uses one of them.",
})

// reportOtherOwners reports the groups that would be one, if the same kustomization rendered them.
func (g *grouper) reportOtherOwners(groups []*group) {
	withoutOwner := func(each *group) destination {
		to := each.destination
		to.owner = ""
		return to
	}
	for _, alike := range lists.GroupBy(groups, withoutOwner) {
		builtBy := map[string]*manifest.Resource{}
		for i, each := range alike {
			r, builds := each.copies[0], each.copies[0].Source().Builds
			if shared := slices.IndexFunc(builds, func(build string) bool { return builtBy[build] != nil }); shared >= 0 {
				g.pass.Report(basesOverlap, fn.At(r, nil), "%s gets both this copy and the one at %s; turn one of them into a patch",
					builds[shared], fn.At(builtBy[builds[shared]], nil))
			} else if i > 0 {
				g.pass.Report(copiesApart, fn.At(r, nil), "is %s, so it was not merged with the copy at %s, which is %s",
					describeOwner(each.owner), fn.At(alike[0].copies[0], nil), describeOwner(alike[0].owner))
			}
			for _, build := range builds {
				builtBy[build] = r
			}
		}
	}
}

// isOwnedElsewhere reports whether the target of a renamed copy may come from another kustomization, such as a base.
func (g *grouper) isOwnedElsewhere(target name, owner string) bool {
	groups := g.groupsOf(target)
	return len(groups) > 0 && !slices.ContainsFunc(groups, func(each *group) bool { return each.owner == owner })
}

// mayHoldPatch reports whether the copies are in several files that their kustomization does not list.
// They may be patches that are not in use, so check does not suggest merging them.
func (g *group) mayHoldPatch() bool {
	first := g.copies[0]
	return first.Source().Unlisted && slices.ContainsFunc(g.copies, func(r *manifest.Resource) bool { return r.Path() != first.Path() })
}

func describeOwner(owner string) string { return cmp.Or(owner, "a plain manifest") }

// hasPatchDirective recognises a strategic merge patch whose kustomization is not at hand.
func hasPatchDirective(r *manifest.Resource) bool {
	isDirective := func(n *node.Node) bool { return node.Key(n, "$patch") != nil }
	return r.Mentions("$patch") && kindOf(r.Identity()) != crd && node.Find(r.Root(), isDirective) != nil
}
