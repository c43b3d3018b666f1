package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// group is EnvoyFilters that may reach one workload, directly or through one another. The version rules judge each group by itself.
type group struct {
	// rows are the places of its filters among those of the input.
	rows []int
	// pinned is true if a patch has a proxyVersion, so that what the others can rely on differs between minors.
	pinned bool
}

func groupsOf(set *envoyfilter.Set) []*group {
	// Filters that have the same scope are one item of the index.
	var scopes []envoyfilter.Scope
	var index envoyfilter.Index[int]
	members := map[string][]int{}
	for row, f := range set.Filters {
		key := f.Workloads.Conditions.String()
		if members[key] == nil {
			index.Add(f.Workloads, len(scopes))
			scopes = append(scopes, f.Workloads)
		}
		members[key] = append(members[key], row)
	}
	var groups []*group
	taken, left := make([]bool, len(scopes)), len(scopes)
	for start := range scopes {
		if taken[start] {
			continue
		}
		g, queue := &group{}, []int{start}
		for taken[start], left = true, left-1; len(queue) > 0; queue = queue[1:] {
			for _, row := range members[scopes[queue[0]].Conditions.String()] {
				f := set.Filters[row]
				g.pinned = g.pinned || slices.ContainsFunc(f.Patches, func(p *envoyfilter.Patch) bool { return p.ProxyVersion.Text != "" })
				if set.Mesh.InInput(f.Resource) {
					g.rows = append(g.rows, row)
				}
			}
			if left == 0 {
				continue
			}
			for _, other := range index.Meeting(scopes[queue[0]]) {
				if !taken[other] {
					taken[other], left, queue = true, left-1, append(queue, other)
				}
			}
		}
		groups = append(groups, g)
	}
	return groups
}

// spans finds what the version rules say of each filter on each minor, and runs them on a whole span of minors where that gives the same.
type spans struct {
	config *Config
	rules  *fn.Definition
	in     fn.Input
	// record is told the verdict of a row on some minors.
	record func(row int, minors istio.Range, verdict Verdict)
}

// outcome is what one run of the rules found for one filter.
type outcome struct {
	verdict Verdict
	// rules holds those whose findings count for the verdict.
	rules []*fn.Rule
}

// run checks some groups. It empties the specs of the other filters, which still hide the cluster's filters of their names.
func (s spans) run(minors istio.Range, groups []*group) ([]outcome, error) {
	in := s.in
	in.Set = in.Set.Copy()
	view := in.Mesh(mesh.Given{})
	filters := view.Editable(view.Select(mesh.EnvoyFilter))
	rows := map[*manifest.Resource]int{}
	for _, g := range groups {
		for _, row := range g.rows {
			rows[filters[row]] = row
		}
	}
	for _, filter := range filters {
		if _, wanted := rows[filter]; !wanted {
			node.Set(filter.Root(), "spec", node.Map())
		}
	}
	findings, err := fn.Check([]*fn.Definition{s.rules}, in, fn.CheckOptions{Istio: minors.String()})
	outcomes := make([]outcome, len(filters))
	for _, finding := range findings {
		if row, wanted := rows[finding.Resource]; wanted && s.config.verdictOf(finding) != Works {
			o := &outcomes[row]
			o.verdict, o.rules = max(o.verdict, s.config.verdictOf(finding)), append(o.rules, finding.Rule)
		}
	}
	return outcomes, err
}

func (s spans) recordAll(minors istio.Range, groups []*group, outcomes []outcome) {
	for _, g := range groups {
		for _, row := range g.rows {
			s.record(row, minors, outcomes[row].verdict)
		}
	}
}

func (s spans) eachMinor(minors istio.Range, groups []*group) error {
	for _, minor := range minors.Minors() {
		if len(groups) == 0 {
			break
		}
		outcomes, err := s.run(istio.Only(minor), groups)
		if err != nil {
			return err
		}
		s.recordAll(istio.Only(minor), groups, outcomes)
	}
	return nil
}

// settle rests on this: what has a fault on one minor has one on every range that holds that minor.
// So a group without a fault on the span works throughout. One whose faults all start or end at a known minor is settled
// on each side of that, and any other is checked on each minor.
func (s spans) settle(span istio.Range, groups []*group) error {
	const fewest = 3
	if span.Last-span.First+1 < fewest || len(groups) == 0 {
		return s.eachMinor(span, groups)
	}
	outcomes, err := s.run(span, groups)
	if err != nil {
		return err
	}
	var irregular, divided, steady []*group
	var turns istio.Set
	for _, g := range groups {
		switch own, hasFaults, regular := turnsOf(g, outcomes, span); {
		case !regular:
			irregular = append(irregular, g)
		case own != 0:
			divided, turns = append(divided, g), turns|own
		case hasFaults:
			steady = append(steady, g)
		}
	}
	for first, next := span.First, append(turns.List(), span.Last+1); len(divided) > 0 && len(next) > 0; first, next = next[0], next[1:] {
		if err := s.settle(istio.Range{First: first, Last: next[0] - 1}, divided); err != nil {
			return err
		}
	}
	differing, err := s.settleByEnds(span, steady, outcomes)
	if err != nil {
		return err
	}
	return s.eachMinor(span, append(irregular, differing...))
}

// turnsOf gives the minors inside the span at which one of the group's faults starts or ends. regular is false if that is not known of each.
func turnsOf(g *group, outcomes []outcome, span istio.Range) (turns istio.Set, hasFaults, regular bool) {
	for _, row := range g.rows {
		for _, rule := range outcomes[row].rules {
			if !rule.Throughout.Meets(span.Set()) {
				return 0, true, false
			}
			turns, hasFaults = turns|(rule.Throughout^rule.Throughout<<1), true
		}
	}
	return turns & span.Set() & istio.From(span.First+1), hasFaults, true
}

// settleByEnds records the groups that fare on both ends of the span as on all of it, and returns the others.
func (s spans) settleByEnds(span istio.Range, groups []*group, whole []outcome) (differing []*group, err error) {
	for _, end := range []istio.Minor{span.First, span.Last} {
		if len(groups) == 0 {
			break
		}
		alone, err := s.run(istio.Only(end), groups)
		if err != nil {
			return nil, err
		}
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			differs := slices.ContainsFunc(g.rows, func(row int) bool { return !slices.Equal(alone[row].rules, whole[row].rules) })
			if differs {
				differing = append(differing, g)
			}
			return differs
		})
	}
	s.recordAll(span, groups, whole)
	return differing, nil
}
