package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// eachMinor gives what the rules find on each minor by itself. It runs them on a whole span of minors where that gives the same.
func eachMinor(pass *fn.Pass) fn.Findings {
	minors, _ := pass.Mesh.Minors()
	// The rules tell no minors apart past Farthest.
	span := istio.Range{First: min(minors.First(), envoyfilter.Farthest), Last: min(minors.Last(), envoyfilter.Farthest)}
	set := envoyfilter.Read(pass.Mesh, span.Set())
	s := &spans{pass: pass, findings: asWritten(pass, set)}
	pinned, others := groupsOf(set)
	for r := range s.run(span, nil) {
		others = append(others, group{r})
	}
	s.eachMinor(span, pinned)
	s.settle(span, others)
	return s.findings
}

// asWritten gives each EnvoyFilter the verdicts that hold whatever the rules find.
func asWritten(pass *fn.Pass, set *envoyfilter.Set) fn.Findings {
	var findings fn.Findings
	works, notChecked, notApplied := &fn.Rule{}, &fn.Rule{Verdict: fn.NotChecked}, &fn.Rule{Verdict: fn.NotApplied}
	gaps, unrendered := set.Gaps(), len(pass.Unrendered()) > 0
	for _, f := range set.Filters {
		if !set.Mesh.InInput(f.Resource) {
			continue
		}
		var applied, open istio.Set
		unseen := set.Minors & istio.From(istio.Newest+1)
		for _, p := range f.Patches {
			applied, open = applied|p.Minors, open|gaps[p].Open
			if p.ProxyVersion.Partial || !p.FullyReadable() {
				unseen |= p.Minors
			}
		}
		if len(f.Patches) > 0 {
			open |= set.Minors &^ applied
		}
		if unrendered && f.Resource.Source().Owner != "" {
			unseen = set.Minors
		}
		for rule, minors := range map[*fn.Rule]istio.Set{works: set.Minors, notChecked: unseen, notApplied: open} {
			findings = append(findings, &fn.Finding{Rule: rule, Topic: fn.EnvoyFilters, Place: fn.At(f.Resource, nil), Minors: minors})
		}
	}
	return findings
}

// group is the input's EnvoyFilters that may reach one workload, directly or through one another, or one resource of another kind.
// The rules judge each group by itself.
type group []*manifest.Resource

// groupsOf sets apart the groups with a proxyVersion, in which what a patch can rely on differs between minors.
func groupsOf(set *envoyfilter.Set) (pinned, others []group) {
	// Filters that have the same scope are one item of the index.
	var scopes []string
	var index envoyfilter.Index[string]
	members := map[string][]*envoyfilter.Filter{}
	for _, f := range set.Filters {
		scope := f.Workloads.Conditions.String()
		if members[scope] == nil {
			index.Add(f.Workloads, scope)
			scopes = append(scopes, scope)
		}
		members[scope] = append(members[scope], f)
	}
	hasProxyVersion := func(p *envoyfilter.Patch) bool { return p.ProxyVersion.Text != "" }
	for _, linked := range rewrite.Connected(scopes, func(scope string) []string { return index.Meeting(members[scope][0].Workloads) }) {
		var g group
		list := &others
		for _, scope := range linked {
			for _, f := range members[scope] {
				if set.Mesh.InInput(f.Resource) {
					g = append(g, f.Resource)
				}
				if slices.ContainsFunc(f.Patches, hasProxyVersion) {
					list = &pinned
				}
			}
		}
		if len(g) > 0 {
			*list = append(*list, g)
		}
	}
	return pinned, others
}

// spans collects the findings of runs on spans of minors.
type spans struct {
	pass     *fn.Pass
	findings fn.Findings
}

// faults holds the findings of one run that count for a verdict.
type faults map[*manifest.Resource]fn.Findings

// run checks some groups. It empties the specs of the other filters, which still hide the cluster's filters of their names.
func (s *spans) run(minors istio.Range, groups []group) faults {
	wanted := lists.Set(slices.Concat(groups...))
	findings := s.pass.DryRunOn(minors, func(pass *fn.Pass) {
		for _, filter := range pass.Select(mesh.EnvoyFilter.Group, mesh.EnvoyFilter.Name) {
			if !wanted[filter] {
				node.Set(filter.Root(), "spec", node.Map())
			}
		}
		check(pass, fn.CheckOptions{Istio: minors.String()})
	})
	found := faults{}
	for _, f := range findings {
		if f.Resource != nil && f.Verdict() != fn.Works && (wanted[f.Resource] || f.Subject.Kind != mesh.EnvoyFilter.Name) {
			f.Minors = minors.Set()
			found[f.Resource] = append(found[f.Resource], f)
		}
	}
	return found
}

func (s *spans) record(groups []group, found faults) {
	for _, r := range slices.Concat(groups...) {
		s.findings = append(s.findings, found[r]...)
	}
}

func (s *spans) eachMinor(minors istio.Range, groups []group) {
	for _, minor := range minors.Minors() {
		if len(groups) > 0 {
			s.record(groups, s.run(istio.Only(minor), groups))
		}
	}
}

// settle rests on this: what has a fault on one minor has one on every range that holds that minor.
// So a group without a fault on the span works throughout. One whose faults all start or end at a known minor is settled
// on each side of that, and any other is checked on each minor.
func (s *spans) settle(span istio.Range, groups []group) {
	const fewest = 3
	if span.Last-span.First+1 < fewest || len(groups) == 0 {
		s.eachMinor(span, groups)
		return
	}
	found := s.run(span, groups)
	var irregular, divided, steady []group
	var turns istio.Set
	for _, g := range groups {
		switch own, hasFaults, regular := found.turnsOf(g, span); {
		case !regular:
			irregular = append(irregular, g)
		case own != 0:
			divided, turns = append(divided, g), turns|own
		case hasFaults:
			steady = append(steady, g)
		}
	}
	first := span.First
	for _, next := range append(turns.List(), span.Last+1) {
		s.settle(istio.Range{First: first, Last: next - 1}, divided)
		first = next
	}
	s.eachMinor(span, append(irregular, s.settleByEnds(span, steady, found)...))
}

// turnsOf gives the minors inside the span at which one of the group's faults starts or ends.
// regular is false if that is not known of each.
func (found faults) turnsOf(g group, span istio.Range) (turns istio.Set, hasFaults, regular bool) {
	for _, r := range g {
		for _, f := range found[r] {
			throughout := f.Rule.Throughout
			if !throughout.Meets(span.Set()) {
				return 0, true, false
			}
			turns, hasFaults = turns|(throughout^throughout<<1), true
		}
	}
	return turns & span.Set() & istio.From(span.First+1), hasFaults, true
}

// settleByEnds records the groups that fare on both ends of the span as on all of it, and returns the others.
func (s *spans) settleByEnds(span istio.Range, groups []group, whole faults) (differing []group) {
	sameRule := func(a, b *fn.Finding) bool { return a.Rule == b.Rule }
	for _, end := range []istio.Minor{span.First, span.Last} {
		if len(groups) == 0 {
			break
		}
		alone := s.run(istio.Only(end), groups)
		groups = slices.DeleteFunc(groups, func(g group) bool {
			differs := slices.ContainsFunc(g, func(r *manifest.Resource) bool { return !slices.EqualFunc(alone[r], whole[r], sameRule) })
			if differs {
				differing = append(differing, g)
			}
			return differs
		})
	}
	s.record(groups, whole)
	return differing
}
