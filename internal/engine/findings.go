package engine

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// collector makes one finding of a fault that several units get from one source.
type collector struct {
	findings fn.Findings
	byFault  map[fault]*fn.Finding
	inUnit   map[faultInUnit]int
	breaks   map[breakBelow]fault
}

// breakBelow is the error of a unit that does not render, with one of the kustomizations that it is built from.
type breakBelow struct{ message, kustomization string }

type fault struct {
	code, message string
	origin        manifest.Origin
	// ordinal tells apart the findings that one unit has for one line.
	ordinal int
}

type faultInUnit struct {
	fault
	unit string
}

func newCollector() *collector {
	return &collector{byFault: map[fault]*fn.Finding{}, inUnit: map[faultInUnit]int{}, breaks: map[breakBelow]fault{}}
}

func (c *collector) add(g group, findings fn.Findings) {
	for _, f := range findings {
		key := fault{code: f.Rule.Code, message: f.Text(), origin: f.Origin()}
		var name string
		if f.Resource != nil {
			name = f.Resource.Source().Unit
			// An overlay gives the same resource another name or namespace.
			words := strings.FieldsFunc(key.message, func(c rune) bool { return strings.ContainsRune(" /,;:\"", c) })
			key.message = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == f.Subject.Name || word == f.Resource.Namespace() }), " ")
		}
		if i := slices.IndexFunc(g.units, unitNamed(name)); i >= 0 && f.Rule == fn.Unrendered {
			key = c.sameBreak(key, g.units[i])
		}
		// A finding on the context is its own unit's, however many others see it.
		if slices.ContainsFunc(g.units, unitNamed(name)) {
			counter := faultInUnit{key, name}
			key.ordinal = c.inUnit[counter]
			c.inUnit[counter]++
		}
		if c.byFault[key] == nil {
			c.byFault[key], c.findings = f, append(c.findings, f)
		}
		if first := c.byFault[key]; name != "" && !slices.Contains(first.Units, name) {
			first.Units = append(first.Units, name)
		}
	}
}

func unitNamed(name string) func(*unit.Unit) bool {
	return func(u *unit.Unit) bool { return u.Name == name }
}

// sameBreak returns the fault of the first kustomization that shares a base with u, and that the same error keeps from rendering.
func (c *collector) sameBreak(own fault, u *unit.Unit) fault {
	if u.Err == nil || u.Kustomization == nil {
		return own
	}
	closure := u.Kustomization.Closure()
	for _, k := range closure {
		if first, found := c.breaks[breakBelow{own.message, k.File}]; found {
			return first
		}
	}
	for _, k := range closure {
		c.breaks[breakBelow{own.message, k.File}] = own
	}
	return own
}

// lacksOwnPart reports whether a unit of the repository lacks more than the remote charts that it installs.
func lacksOwnPart(u *unit.Unit) bool {
	return !u.IsRemote() && slices.ContainsFunc(u.Missing, func(part build.Missing) bool { return part.Remote.Chart == "" })
}

// leftOut returns an input without resources, whose findings name what no group covers.
func (t *Tree) leftOut() fn.Input {
	sources := map[string]manifest.Source{}
	if t.Cluster == "" {
		maps.Copy(sources, t.Strays)
	}
	for _, u := range t.Units {
		if !lacksOwnPart(u) || u.Unchanged || u.Err != nil || u.Deployed && !t.Mentions(u, "istio", "gateway.networking.k8s.io") {
			continue
		}
		path := t.Repository.Name(u.Definition())
		if !u.NeedsRender() {
			path = u.Files[0].Path
		}
		sources[path] = manifest.Source{Unit: u.Name, Unrendered: u.Gap(), Remedy: "to check all of it, pipe what your GitOps tool renders to meshpatch"}
	}
	set := &manifest.Set{}
	set.SetSources(sources)
	return fn.Input{Set: set}
}

// problems reports the loose files that cannot be read, or that were taken for alternatives.
func (t *Tree) problems() fn.Findings {
	if t.Cluster != "" {
		return nil
	}
	var findings fn.Findings
	for _, p := range t.Problems {
		f := &fn.Finding{Rule: fn.Unreadable, Place: fn.Place{Resource: p.Resource, Line: p.Line}, Message: p.Cause}
		if t.Mode == tree.Edit {
			f.Rule = fn.LeftUnread
		}
		if p.CopyOf != nil {
			f.Rule, f.Subject = fn.LooseCopies, p.Resource.Identity()
			f.Message = "is also at " + fn.At(p.CopyOf, nil).String() + ", so the two files were judged apart"
		}
		f.Severity = f.Rule.Severity
		findings = append(findings, f)
	}
	return findings
}
