// Package rewrite is what the phases of TargetIstio share: the target versions, the EnvoyFilters to edit, and how to report on them.
package rewrite

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// WrittenFor records the target versions on an EnvoyFilter whose canonical keys were put there for them, so that `from` does not misread those.
const WrittenFor = "meshpatch.dev/written-for"

// Job is one port of the input to the target versions.
type Job struct {
	*fn.Pass
	Target envoy.Target
	// From is the source version, or empty if the config names none.
	From istio.Set
	// EnvoyFilters also has those that only the cluster has, which the rules may read but not edit.
	EnvoyFilters *envoyfilter.Set
	// Filters is those of the input.
	Filters []Filter
	// Explained holds the minors on which a node has an error, which later rules need not explain again.
	Explained map[*node.Node]istio.Set
	// Fixable holds, for a node that a rule cannot rewrite for all target versions, those for which it could.
	Fixable map[*node.Node]istio.Set

	// judged is the minors that findings are about.
	judged istio.Set

	editors   map[*envoyfilter.Filter]*Editor
	reported  map[reportKey]*fn.Finding
	inScripts map[scriptKey]scriptFinding
}

type reportKey struct {
	rule    *fn.Rule
	at      *node.Node
	message string
}

// New reads the EnvoyFilters.
func New(pass *fn.Pass, target envoy.Target, from istio.Set) *Job {
	j := &Job{
		Pass: pass, Target: target, From: from, EnvoyFilters: envoyfilter.Read(pass.Mesh, target.Minors),
		judged: target.Minors, Explained: map[*node.Node]istio.Set{}, Fixable: map[*node.Node]istio.Set{},
		editors: map[*envoyfilter.Filter]*Editor{}, reported: map[reportKey]*fn.Finding{},
		inScripts: map[scriptKey]scriptFinding{},
	}
	for _, f := range j.EnvoyFilters.Filters {
		e := &Editor{Job: j, From: from, of: f}
		if recorded, err := istio.ParseRange(f.Resource.Annotation(WrittenFor)); err == nil {
			e.From = recorded.Set()
		}
		if j.editors[f] = e; pass.Mesh.InInput(f.Resource) {
			j.Filters = append(j.Filters, Filter{f, e})
		}
	}
	return j
}

// RunPhase runs one phase, and then reads the EnvoyFilters again that it may have changed: every change is a finding.
func (j *Job) RunPhase(phase func(*Job)) {
	phase(j)
	for _, f := range j.Filters {
		if f.stale {
			f.stale = false
			f.Reread()
		}
	}
}

// CanRewrite reports whether a rewrite that is right on some minors suits all those of a patch.
func (p Patch) CanRewrite(at *node.Node, right istio.Set) bool {
	if !p.Minors.Within(right) {
		p.Job.Fixable[at] = right
	}
	return p.Minors.Within(right)
}

// Explains reports whether a node has an error on each of the patch's minors. An error on some must not hide a fault on the others.
func (p Patch) Explains(n *node.Node) bool { return p.Minors.Within(p.Job.Explained[n]) }

// On runs rules whose findings hold only on some minors.
func (j *Job) On(minors istio.Set, rules func()) {
	judged := j.judged
	j.judged &= minors
	rules()
	j.judged = judged
}

// Patch gives a patch of the mesh its Editor.
func (j *Job) Patch(p *envoyfilter.Patch) Patch { return Patch{p, j.editors[p.Filter]} }

// Patches lists the input's patches that apply on some target version.
func (j *Job) Patches() []Patch {
	var active []Patch
	for _, f := range j.Filters {
		for _, p := range f.Patches {
			if p.Minors != 0 {
				active = append(active, Patch{p, f.Editor})
			}
		}
	}
	return active
}

// ExtensionScripts lists the script of each of the input's TrafficExtensions, as the patch that would insert it. Only the script can be edited.
func (j *Job) ExtensionScripts() []Patch {
	var scripts []Patch
	for _, f := range j.EnvoyFilters.Extensions() {
		if len(f.Patches) > 0 && f.Patches[0].Minors != 0 {
			scripts = append(scripts, Patch{f.Patches[0], &Editor{Job: j, From: j.From, of: f}})
		}
	}
	return scripts
}

// EachPatch visits the patches that apply on some minor that a rule is about.
func (j *Job) EachPatch(r Rule, visit func(Patch)) {
	for _, p := range j.Patches() {
		if p.On(r) != 0 {
			visit(p)
		}
	}
}

// Report records a finding about a resource of any kind. It holds on the target versions that the rule is about.
func (j *Job) Report(r Rule, at fn.Place, format string, args ...any) *fn.Finding {
	return j.Pass.Report(r.Rule, at, format, args...).On(j.holdsOn(j.judged, r, args))
}

// holdsOn goes by the last set of minors that a message names, so that the upgrade table says what the message does.
func (j *Job) holdsOn(applied istio.Set, r Rule, args []any) istio.Set {
	minors := cmp.Or(applied&r.Targets, applied)
	for _, arg := range args {
		if named, ok := arg.(istio.Set); ok {
			minors = named
		}
	}
	return minors & j.judged
}
