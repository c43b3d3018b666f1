package rewrite

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var deadOnSource = Declare(istio.Always, fn.Rule{
	Code: "config-dead-on-source", Severity: fn.Error,
	Summary: "Rewriting this would switch on config that does nothing today.",
	Effect:  "It does not work on the version that `from` names. Once it acts on requests, it could overwrite an identity header or skip a login.",
	Advice:  "Delete it if the mesh works as it should without it. If it is meant to run, set `from` to a version on which it did.",
})

var startsToRun = Declare(istio.Always, fn.Rule{
	Code: "config-starts-running", Severity: fn.Error,
	Summary: "Config that has been doing nothing would start to act on requests.",
	Effect:  "No supported Istio reads `spec.filters`, `workloadLabels`, untyped settings or fields of Envoy's v2 API. Once rewritten, they take effect.",
	Advice:  "Delete it if the mesh works as it should without it. If it is meant to run, set `from` to the version that it was written for.",
})

// RefuseIfDead is for a rewrite of a form that works only on some minors. It refuses if the source version is none of them.
func (e *Editor) RefuseIfDead(at *node.Node, form string, works istio.Set) {
	if e.From != 0 && !e.From.Meets(works) {
		e.Report(deadOnSource, at, "%s does not work on Istio %s, so rewriting it would switch on what is off there; "+
			"delete it or, if it should run, set from to a version on which it did, such as from=%s", form, e.From, nearest(works, e.From)).
			On(e.Job.Target.Minors &^ works)
	}
}

// RefuseIfDead passes a patch that proxyVersion keeps off the source version, since that was written for another.
func (p Patch) RefuseIfDead(at *node.Node, form string, works istio.Set) {
	if p.ProxyVersion.Minors.Meets(p.From) {
		p.Editor.RefuseIfDead(at, form, works)
	}
}

func nearest(works, from istio.Set) istio.Minor {
	if earlier := works & istio.UpTo(from.First()); earlier != 0 {
		return earlier.Last()
	}
	return works.First()
}

// RefuseUnlessAsked is for a form that every supported Istio silently ignores, which only the field from may wake.
// It reports once for each EnvoyFilter.
func (e *Editor) RefuseUnlessAsked(at *node.Node, form string, works istio.Set) {
	if e.From == 0 && !slices.Contains(e.reported, startsToRun) {
		e.Report(startsToRun, at, "%s has done nothing since Istio %s, and would take effect once it is rewritten; delete it or, if it should run, set from=%s",
			form, works.Last()+1, works.Last())
	}
}
