package targetistio

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

const networking = "networking.istio.io"

// rule is a kind of finding, with the targets on which it can arise.
type rule struct {
	*fn.Rule
	targets istio.Set
	// oldForm is true for a rule about a form that no Istio after 1.18 takes.
	oldForm bool
}

// declared holds every rule with its targets, for the docs.
var declared []rule

// declare adds a rule to those of TargetIstio.
func declare(targets istio.Set, described fn.Rule) rule {
	declared = append(declared, rule{Rule: rules.Add(described), targets: targets})
	return declared[len(declared)-1]
}

// declareOldForm is Declare for a rule whose findings show that an EnvoyFilter was written for Istio 1.18 or earlier.
func declareOldForm(targets istio.Set, described fn.Rule) rule {
	r := declare(targets, described)
	r.oldForm = true
	return r
}

// hadOldForm reports whether the findings so far show that the EnvoyFilter was written for Istio 1.18 or earlier.
func (f *filter) hadOldForm() bool {
	return slices.ContainsFunc(f.reported, func(r rule) bool { return r.oldForm })
}

// job is one run of the rule table.
type job struct {
	*fn.Pass
	target  envoy.Target
	root    string
	filters []*filter
	pins    map[string]pin
	// ports is filled by portClass.
	ports portClasses
	// actions is filled by routeActions.
	actions map[string][]string
	// refused holds the nodes with an error, which later rules need not explain again.
	refused  map[*node.Node]bool
	reported map[reportKey]*fn.Finding
}

type reportKey struct {
	rule    *fn.Rule
	at      *node.Node
	message string
}

// patches lists the patches that apply somewhere on the target.
func (j *job) patches() []*patch {
	var active []*patch
	for _, f := range j.filters {
		for _, p := range f.patches {
			if p.minors != 0 {
				active = append(active, p)
			}
		}
	}
	return active
}

// report records a finding at a node of the EnvoyFilter, once.
func (f *filter) report(r rule, at *node.Node, format string, args ...any) *fn.Finding {
	key := reportKey{r.Rule, at, fmt.Sprintf(format, args...)}
	if f.job.reported[key] == nil {
		f.job.reported[key] = f.job.Report(r.Rule, fn.At(f.resource, at), "%s", key.message)
		if !slices.Contains(f.reported, r) {
			f.reported = append(f.reported, r)
		}
		f.job.refused[at] = f.job.refused[at] || r.Severity == fn.Error
	}
	return f.job.reported[key]
}

func (f *filter) malformed(at *node.Node, format string, args ...any) {
	f.report(rule{Rule: fn.Malformed}, at, format, args...)
}

// where names a node's place for a message about another.
func (f *filter) where(n *node.Node) string { return fn.At(f.resource, n).String() }

// reread brings every patch up to date with the edits so far.
func (j *job) reread() {
	for _, f := range j.filters {
		f.read()
	}
}

// eachPatch visits the patches that apply on some minor that a rule is about.
func (j *job) eachPatch(r rule, visit func(*patch)) {
	for _, p := range j.patches() {
		if p.on(r) != 0 {
			visit(p)
		}
	}
}
