package engine

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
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
		key := fault{code: f.Rule.Code, message: strings.Replace(f.Text(), undeployedNote, "", 1), origin: f.Origin()}
		var name string
		if f.Resource != nil {
			name = f.Resource.Source().Unit
			// An overlay gives the same resource another name or namespace.
			words := strings.FieldsFunc(key.message, func(c rune) bool { return strings.ContainsRune(" /,;:\"", c) })
			key.message = strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == f.Subject.Name || word == f.Resource.Namespace() }), " ")
		}
		// A finding on the context is its own unit's, however many others see it.
		if u, isOwn := lists.Find(g.units, unitNamed(name)); isOwn {
			if f.Rule == fn.Unrendered || f.Rule == fn.Broken {
				key = c.sameBreak(key, u)
			}
			counter := faultInUnit{key, name}
			key.ordinal = c.inUnit[counter]
			c.inUnit[counter]++
		}
		if c.byFault[key] == nil {
			c.byFault[key], c.findings = f, append(c.findings, f)
		}
		first := c.byFault[key]
		// A base may be deployed through one unit and not through another.
		if weights[f.Severity] > weights[first.Severity] {
			first.Severity, first.Message = f.Severity, f.Message
		}
		if name != "" {
			first.Units = lists.AppendNew(first.Units, name)
		}
	}
}

var weights = map[fn.Severity]int{fn.Warning: 1, fn.Error: 2}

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
