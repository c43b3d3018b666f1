package tree

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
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
		var unit string
		if f.Resource != nil {
			unit = f.Resource.Source().Unit
			// An overlay gives the same resource another name or namespace.
			words := strings.FieldsFunc(key.message, func(c rune) bool { return strings.ContainsRune(" /,;:\"", c) })
			key.message = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == f.Subject.Name || word == f.Resource.Namespace() }), " ")
		}
		if i := slices.IndexFunc(g.units, unitNamed(unit)); i >= 0 && f.Rule == fn.Unrendered {
			key = c.sameBreak(key, g.units[i])
		}
		// A finding on the context is its own unit's, however many others see it.
		if slices.ContainsFunc(g.units, unitNamed(unit)) {
			counter := faultInUnit{key, unit}
			key.ordinal = c.inUnit[counter]
			c.inUnit[counter]++
		}
		if c.byFault[key] == nil {
			c.byFault[key], c.findings = f, append(c.findings, f)
		}
		if first := c.byFault[key]; unit != "" && !slices.Contains(first.Units, unit) {
			first.Units = append(first.Units, unit)
		}
	}
}

func unitNamed(name string) func(*unit) bool { return func(u *unit) bool { return u.name == name } }

// sameBreak returns the fault of the first kustomization that shares a base with u, and that the same error keeps from rendering.
func (c *collector) sameBreak(own fault, u *unit) fault {
	if u.err == nil || u.kustomization == nil {
		return own
	}
	closure := u.kustomization.Closure()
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

// leftOut returns an input without resources, whose findings name what no group covers.
func (t *Tree) leftOut() fn.Input {
	sources := maps.Clone(t.strays)
	for _, u := range t.units {
		if u.gap == "" || u.unchanged || u.err != nil {
			continue
		}
		path := t.repository.Name(u.definition())
		if !u.needsRender() {
			path = u.files[0].path
		}
		sources[path] = manifest.Source{Unit: u.name, Unrendered: u.gap, Remedy: "to check all of it, pipe what your GitOps tool renders to meshpatch"}
	}
	set := &manifest.Set{}
	set.SetSources(sources)
	return fn.Input{Set: set}
}
