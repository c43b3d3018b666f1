package mergeduplicates

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var namespaceUnknown = rules.Add(fn.Rule{
	Code: "merge-namespace-unknown", Severity: fn.Warning,
	Summary: "Two resources may be duplicates: only one names a namespace.",
	Effect:  "If the applier puts the other in that namespace too, they are duplicates.",
	Advice:  "Give the namespace that the applier uses, with `-n` or `defaultNamespace`.",
})

var clustersOverlap = rules.Add(fn.Rule{
	Code: "merge-clusters-overlap", Severity: fn.Warning,
	Summary: "A cluster gets two copies of a resource: their Config Sync selectors overlap.",
	Effect:  "Config Sync refuses the repository on that cluster (KNV1029).",
	Advice:  "Aim the copies at separate clusters, or give them the same selector so that they merge.",
})

// name is what all copies of a resource share, and can be read without a parse.
type name struct {
	kind groupKind
	name string
}

// destination is where a resource is applied. Resources with the same name and destination are copies.
type destination struct {
	// owner is the kustomization or chart that renders it, and may give it another name or namespace.
	owner     string
	namespace string
	// The rest are Config Sync's selectors.
	clusterNames, clusterSelector, namespaceSelector string
}

// group is the copies of one resource. The first survives.
type group struct {
	destination
	copies []*manifest.Resource
}

type grouper struct {
	pass             *fn.Pass
	kinds            *kinds
	defaultNamespace string

	byName map[name][]*manifest.Resource
	groups map[name][]*group
}

// findGroups returns the resources that have more than one copy, in input order.
func findGroups(pass *fn.Pass, known *kinds, defaultNamespace string) []*group {
	g := &grouper{
		pass: pass, kinds: known, defaultNamespace: defaultNamespace,
		byName: map[name][]*manifest.Resource{}, groups: map[name][]*group{},
	}
	var names []name
	var renamed []*manifest.Resource
	for _, r := range pass.All() {
		id := r.Identity()
		switch key := (name{kindOf(id), id.Name}); {
		case r.Annotation(mergeInto) != "" && !r.Source().InComponent:
			renamed = append(renamed, r)
		case id.Name != "" && id.Kind != "":
			if g.byName[key] == nil {
				names = append(names, key)
			}
			g.byName[key] = append(g.byName[key], r)
		}
	}
	g.joinTargets(renamed, names)

	var found []*group
	for _, key := range names {
		if len(g.byName[key]) == 1 && g.groups[key] == nil {
			continue
		}
		groups := g.groupsOf(key)
		for _, owned := range lists.GroupBy(groups, func(each *group) string { return each.owner }) {
			g.reportPossibleDuplicates(owned)
		}
		g.reportOtherOwners(groups)
		found = append(found, groups...)
	}
	return slices.DeleteFunc(found, func(each *group) bool { return len(each.copies) == 1 })
}

// groupsOf sorts the applied resources of one name by destination.
func (g *grouper) groupsOf(key name) []*group {
	return lazy.Entry(g.groups, key, func() []*group {
		applied := slices.DeleteFunc(slices.Clone(g.byName[key]), isNeverMerged)
		return lists.Map(lists.GroupBy(applied, g.destinationOf), func(copies []*manifest.Resource) *group {
			return &group{g.destinationOf(copies[0]), copies}
		})
	})
}

// isNeverMerged reports whether r is never applied as it stands, or is applied in a phase of its own.
func isNeverMerged(r *manifest.Resource) bool {
	group := r.Identity().Group()
	return r.LocalConfig() || r.Annotation("helm.sh/hook") != "" || group == "kpt.dev" || group == "kustomize.config.k8s.io" ||
		r.Source().InComponent || hasPatchDirective(r)
}

func (g *grouper) destinationOf(r *manifest.Resource) destination {
	clusters := commaList(r.Annotation(clusterNamesKey))
	slices.Sort(clusters)
	to := destination{
		owner:             r.Source().Owner,
		clusterNames:      strings.Join(clusters, ","),
		clusterSelector:   r.Annotation("configmanagement.gke.io/cluster-selector"),
		namespaceSelector: r.Annotation("configmanagement.gke.io/namespace-selector"),
	}
	if id := r.Identity(); !g.kinds.isClusterScoped(id) {
		to.namespace = cmp.Or(id.Namespace, g.defaultNamespace)
	}
	return to
}

const clusterNamesKey = "configsync.gke.io/cluster-name-selector"

// reportPossibleDuplicates warns of resources of one name that are not merged, but may be applied to the same cluster and namespace.
func (g *grouper) reportPossibleDuplicates(groups []*group) {
	byNamespace := map[string][]*group{}
	for _, each := range groups {
		peers := byNamespace[each.namespace]
		if i := slices.IndexFunc(peers, func(peer *group) bool { return peer.overlaps(each.destination) }); i >= 0 {
			g.pass.Report(clustersOverlap, fn.At(each.copies[0], nil),
				"some cluster gets both this copy and the one at %s; aim them at separate clusters, or give both one selector",
				fn.At(peers[i].copies[0], nil))
		}
		byNamespace[each.namespace] = append(peers, each)
	}
	placed := lists.First(groups, func(each *group) bool { return each.namespace != "" })
	for _, each := range byNamespace[""] {
		if placed != nil && each.namespaceSelector == "" {
			g.pass.Report(namespaceUnknown, fn.At(each.copies[0], nil),
				"names no namespace, and is a duplicate of the one at %s if it is applied in %s; give its namespace with -n or defaultNamespace",
				fn.At(placed.copies[0], nil), placed.namespace)
		}
	}
}

// overlaps reports whether the selectors alone prove that one cluster gets both.
func (d destination) overlaps(other destination) bool {
	if d.namespaceSelector != other.namespaceSelector {
		return false
	}
	if d.clusterNames+d.clusterSelector == "" || other.clusterNames+other.clusterSelector == "" {
		return true
	}
	theirs := commaList(other.clusterNames)
	return slices.ContainsFunc(commaList(d.clusterNames), func(cluster string) bool { return slices.Contains(theirs, cluster) })
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
}
