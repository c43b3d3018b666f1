package targetistio

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

// editor reports findings in one EnvoyFilter, and edits its list of patches.
type editor struct {
	job *job
	// from is the minors on which the EnvoyFilter does what it should, or empty if nothing says.
	from istio.Set

	of *envoyfilter.Filter
	// reported holds the rules that have had a finding in it. It is stale if one had since it was last read.
	reported []rule
	stale    bool
}

// filter is an EnvoyFilter with its Editor.
type filter struct {
	*envoyfilter.Filter
	*editor
}

// patch is an item of configPatches with its EnvoyFilter's Editor.
type patch struct {
	*envoyfilter.Patch
	*editor
}

// report records a finding at a node of the EnvoyFilter, once.
func (e *editor) report(r rule, at *node.Node, format string, args ...any) *fn.Finding {
	j, key := e.job, reportKey{r.Rule, at, fmt.Sprintf(format, args...)}
	if j.reported[key] == nil {
		j.reported[key] = j.Report(r.Rule, fn.At(e.of.Resource, at), "%s", key.message)
		j.refused[at] = j.refused[at] || r.Severity == fn.Error
	}
	if e.stale = true; !slices.Contains(e.reported, r) {
		e.reported = append(e.reported, r)
	}
	return j.reported[key]
}

// malformed reports a field of the wrong shape.
func (e *editor) malformed(at *node.Node, format string, args ...any) {
	e.report(rule{Rule: fn.Malformed}, at, format, args...)
}

// insertAfter puts items into configPatches.
func (e *editor) insertAfter(anchor *node.Node, items ...*node.Node) {
	list := e.of.List()
	list.Content, e.stale = slices.Insert(slices.Clone(list.Content), slices.Index(list.Content, anchor)+1, items...), true
}

// remove takes an item out of configPatches.
func (e *editor) remove(item *node.Node) {
	node.Remove(e.of.List(), func(each *node.Node) bool { return each == item })
	e.stale = true
}

// target is the releases that the patch has to suit.
func (p patch) target() envoy.Target {
	return envoy.Target{Minors: p.Minors, Oldest: p.job.target.Oldest}
}

// on gives the minors of the patch that a rule is about.
func (p patch) on(r rule) istio.Set { return p.Minors & r.targets }

// where names the place of a node of a patch, for a message about another.
func where(p *envoyfilter.Patch, n *node.Node) string { return fn.At(p.Resource, n).String() }
