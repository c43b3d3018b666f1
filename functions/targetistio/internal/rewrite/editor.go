package rewrite

import (
	"cmp"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Editor reports findings in one EnvoyFilter, and edits its list of patches.
type Editor struct {
	Job *Job
	// From is the minors on which the EnvoyFilter does what it should, or empty if nothing says.
	From istio.Set
	// Refused is the minors on which it has had an error.
	Refused istio.Set

	of *envoyfilter.Filter
	// reported holds the rules that have had a finding in it. It is stale if one had since it was last read.
	reported []Rule
	stale    bool
}

// Filter is an EnvoyFilter with its Editor.
type Filter struct {
	*envoyfilter.Filter
	*Editor
}

// Patch is an item of configPatches with its EnvoyFilter's Editor.
type Patch struct {
	*envoyfilter.Patch
	*Editor
}

// Report records a finding at a node of the EnvoyFilter, once.
func (e *Editor) Report(r Rule, at *node.Node, format string, args ...any) *fn.Finding {
	return e.report(e.Job.Target.Minors, r, at, format, args)
}

// Report records a finding that holds only where the patch applies.
// The exception is a type that it repairs, which istiod has to resolve on every minor.
func (p Patch) Report(r Rule, at *node.Node, format string, args ...any) *fn.Finding {
	finding := p.report(p.Minors, r, at, format, args)
	if t := envoy.Lookup(envoy.TypeName(node.Text(at))); t != nil && r.Unfixed != "" {
		finding.Minors |= p.Job.Target.Minors &^ p.ProxyVersion.Minors &^ t.Linked
	}
	return finding
}

// Only returns the patch as it is on some of its minors.
func (p Patch) Only(minors istio.Set) Patch {
	if p.Minors.Within(minors) {
		return p
	}
	narrowed := *p.Patch
	narrowed.Minors &= minors
	return Patch{&narrowed, p.Editor}
}

func (e *Editor) report(applied istio.Set, r Rule, at *node.Node, format string, args []any) *fn.Finding {
	j, key := e.Job, reportKey{r.Rule, at, fmt.Sprintf(format, args...)}
	if j.reported[key] == nil {
		j.reported[key] = j.Pass.Report(r.Rule, fn.At(e.of.Resource, at), "%s", key.message)
	}
	finding, minors := j.reported[key], j.holdsOn(applied, r, args)
	if r.Severity == fn.Error {
		j.Explained[at] |= minors
		e.Refused |= minors
		finding.But(fn.Fixable, j.Fixable[at]&minors)
	}
	if e.stale = true; !slices.Contains(e.reported, r) {
		e.reported = append(e.reported, r)
	}
	return finding.On(finding.Minors | minors)
}

// Malformed reports a field of the wrong shape.
func (e *Editor) Malformed(at *node.Node, format string, args ...any) {
	e.Report(Malformed, at, format, args...)
}

// InsertAfter puts items into configPatches.
func (e *Editor) InsertAfter(anchor *node.Node, items ...*node.Node) {
	list := e.of.List()
	list.Content, e.stale = slices.Insert(slices.Clone(list.Content), slices.Index(list.Content, anchor)+1, items...), true
}

// Remove takes an item out of configPatches.
func (e *Editor) Remove(item *node.Node) {
	node.Remove(e.of.List(), func(each *node.Node) bool { return each == item })
	e.stale = true
}

// Target is the releases that the patch has to suit.
func (p Patch) Target() envoy.Target {
	return envoy.Target{Minors: p.Minors, Oldest: p.Job.Target.Oldest}
}

// On gives the minors of the patch that a rule is about.
func (p Patch) On(r Rule) istio.Set { return p.Minors & r.Targets }

// Where names the place of a node of a patch, for a message about another.
func Where(p *envoyfilter.Patch, n *node.Node) string { return fn.At(p.Resource, n).String() }

// HadOldForm reports whether the findings so far show that the EnvoyFilter was written for Istio 1.18 or earlier.
func (e *Editor) HadOldForm() bool {
	return slices.ContainsFunc(e.reported, func(r Rule) bool { return r.oldForm })
}

func OnlyFields(m *node.Node, names ...string) error {
	for key := range node.Fields(m) {
		if !slices.ContainsFunc(names, func(name string) bool { return key == name || key == envoy.Camel(name) }) {
			return fmt.Errorf("a patch has nothing for %s; write configPatches that match by context, portNumber or the listener's name", key)
		}
	}
	return nil
}

func IsBare(p Patch, o *envoy.Object) bool {
	return (o.Parent != nil || !p.Merges()) && cmp.Or(
		envoy.Get(o.Node, "typed_config"), envoy.Get(o.Node, "config_discovery"), node.Get(o.Node, "config")) == nil
}
