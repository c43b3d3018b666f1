package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

// writtenFor records the target versions on an EnvoyFilter whose canonical keys were put there for them, so that `from` does not misread those.
const writtenFor = "meshpatch.dev/written-for"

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
func (e *editor) hadOldForm() bool {
	return slices.ContainsFunc(e.reported, func(r rule) bool { return r.oldForm })
}

// job is one port of the input to the target versions.
type job struct {
	*fn.Pass
	target envoy.Target
	// from is the source version, or empty if the config names none.
	from istio.Set
	// envoyFilters also has those that only the cluster has, which the rules may read but not edit.
	envoyFilters *envoyfilter.Set
	// filters is those of the input.
	filters []filter
	// refused holds the nodes with an error, which later rules need not explain again.
	refused map[*node.Node]bool

	editors  map[*envoyfilter.Filter]*editor
	reported map[reportKey]*fn.Finding
}

type reportKey struct {
	rule    *fn.Rule
	at      *node.Node
	message string
}

// newJob reads the EnvoyFilters.
func newJob(pass *fn.Pass, target envoy.Target, from istio.Set) *job {
	j := &job{
		Pass: pass, target: target, from: from, envoyFilters: envoyfilter.Read(pass.Mesh, target.Minors),
		refused: map[*node.Node]bool{}, editors: map[*envoyfilter.Filter]*editor{}, reported: map[reportKey]*fn.Finding{},
	}
	for _, f := range j.envoyFilters.Filters {
		e := &editor{job: j, from: from, of: f}
		if recorded, err := istio.ParseRange(f.Resource.Annotation(writtenFor)); err == nil {
			e.from = recorded.Set()
		}
		if j.editors[f] = e; pass.Mesh.InInput(f.Resource) {
			j.filters = append(j.filters, filter{f, e})
		}
	}
	return j
}

// runPhase runs one phase, and then reads the EnvoyFilters again that it may have changed: every change is a finding.
func (j *job) runPhase(phase func(*job)) {
	phase(j)
	for _, f := range j.filters {
		if f.stale {
			f.stale = false
			f.Reread()
		}
	}
}

// patch gives a patch of the mesh its Editor.
func (j *job) patch(p *envoyfilter.Patch) patch { return patch{p, j.editors[p.Filter]} }

// patches lists the input's patches that apply on some target version.
func (j *job) patches() []patch {
	var active []patch
	for _, f := range j.filters {
		for _, p := range f.Patches {
			if p.Minors != 0 {
				active = append(active, patch{p, f.editor})
			}
		}
	}
	return active
}

// eachPatch visits the patches that apply on some minor that a rule is about.
func (j *job) eachPatch(r rule, visit func(patch)) {
	for _, p := range j.patches() {
		if p.on(r) != 0 {
			visit(p)
		}
	}
}
