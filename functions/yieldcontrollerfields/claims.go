package yieldcontrollerfields

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var fieldAbsent = rules.Add(fn.Rule{
	Code: "yield-field-absent", Severity: fn.Info,
	Summary: "One of your rules names a field that none of its resources has.",
	Effect:  "If the path is misspelt, the real field is still reverted by each apply.",
	Advice:  "Check the path's spelling, unless the field was dropped earlier.",
})

// claim is one field of one resource that a controller writes.
type claim struct {
	*entry
	spot
	resource *manifest.Resource
}

// place points at the field, or at the resource if it lacks the field.
func (c claim) place() fn.Place { return fn.At(c.resource, c.value) }

// fieldsOf names the fields in a message that points at the first.
func fieldsOf(claims []claim) string {
	switch {
	case claims[0].value == nil:
		return labelsOf(claims)
	case len(claims) == 1:
		return "this field"
	}
	return "this field and " + labelsOf(claims[1:])
}

// matcher is an entry with its paths parsed.
type matcher struct {
	*entry
	paths []fieldPath
	// selected is whether it has matched a resource, and found holds the fields that one had.
	selected bool
	found    map[int]bool
}

func newMatcher(e *entry) *matcher {
	m := &matcher{entry: e, found: map[int]bool{}}
	for _, field := range e.Fields {
		steps, _ := parsePath(field) // Validate has passed the user's, and a test the catalogue's
		m.paths = append(m.paths, steps)
	}
	return m
}

// findClaims returns the claims in input order. A field belongs to the first rule that names it.
// Absent fields count only where the applier replaces the resource, or a rule asks for protection.
func findClaims(pass *fn.Pass, config *Config, replaces func(*manifest.Resource) bool) []claim {
	var own []*matcher
	byKind := map[string][]*matcher{}
	for _, rule := range config.Rules {
		rule.Action, rule.Writer = cmp.Or(rule.Action, drop), cmp.Or(rule.Writer, "a controller")
		m := newMatcher(&entry{Rule: rule, configured: true})
		own, byKind[rule.Kind] = append(own, m), append(byKind[rule.Kind], m)
	}
	for _, e := range catalogue {
		for _, kind := range e.allKinds() {
			byKind[kind] = append(byKind[kind], newMatcher(e))
		}
	}
	byName := map[[2]string][]*matcher{}
	for _, e := range rolloutEntries(pass) {
		byName[[2]string{e.Kind, e.Name}] = append(byName[[2]string{e.Kind, e.Name}], newMatcher(e))
	}

	in := survey(pass)
	var claims []claim
	for _, r := range pass.All() {
		id, claimed := r.Identity(), map[string]bool{}
		for _, m := range slices.Concat(byKind[id.Kind], byName[[2]string{id.Kind, id.Name}]) {
			if !m.selects(r, id) || m.when != nil && !m.when(in, r) {
				continue
			}
			for _, each := range m.claimsOn(r, m.Action == freeze || m.addsField || replaces(r)) {
				if !claimed[each.pointer] {
					claimed[each.pointer], claims = true, append(claims, each)
				}
			}
		}
	}
	reportUnused(pass, own, config.Optional)
	return claims
}

func (e *entry) allKinds() []string {
	if e.kinds == nil {
		return []string{e.Kind}
	}
	return e.kinds
}

func (m *matcher) claimsOn(r *manifest.Resource, absentToo bool) []claim {
	m.selected = true
	var claims []claim
	for i, steps := range m.paths {
		if !absentToo && (!r.Mentions(steps[0].key) || isSurelyAbsent(r, steps)) {
			continue
		}
		for _, at := range steps.find(r.Root()) {
			m.found[i] = m.found[i] || at.value != nil
			// A controller adds a field, or a map just below the root to hold it, but builds no deeper structure.
			reachable := node.IsMap(at.parent) || len(steps) == 2 || steps[0].key == "metadata"
			if at.value != nil || absentToo && reachable {
				claims = append(claims, claim{m.entry, at, r})
			}
		}
	}
	return claims
}

// isSurelyAbsent spares a CRD the parse of its schemas, and under check their copy.
func isSurelyAbsent(r *manifest.Resource, steps fieldPath) bool {
	if r.Kind() != crd || len(steps) < 2 || slices.ContainsFunc(steps, func(each step) bool { return each.items }) {
		return false
	}
	return steps[2:].find(r.Peek(steps[0].key, steps[1].key))[0].value == nil
}

func reportUnused(pass *fn.Pass, own []*matcher, optional bool) {
	for i, m := range own {
		if !m.selected && !optional {
			pass.Report(fn.TargetMissing, fn.Place{}, "rules[%d] matches no %s in the input; correct it, or set optional: true", i, m.Kind)
		}
		for j, field := range m.Fields {
			if m.selected && !m.found[j] {
				pass.Report(fieldAbsent, fn.Place{}, "no %s that rules[%d] matches has %s", m.Kind, i, field)
			}
		}
	}
}
