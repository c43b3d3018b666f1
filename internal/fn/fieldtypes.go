package fn

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/fieldtype"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// typeCheck collects the values of the wrong type in the input and the snapshot.
type typeCheck struct {
	mistyped Findings
	checked  map[*manifest.Resource]bool
}

func (in Input) sets() []*manifest.Set {
	if in.Live == nil {
		return []*manifest.Set{in.Set}
	}
	return []*manifest.Set{in.Set, in.Live}
}

// checkAllTypes checks every resource at once, but a CRD only where it is read: CRDs are most of an input's bytes.
func (in Input) checkAllTypes() *typeCheck {
	c := in.checkTypesOnRead()
	for _, set := range in.sets() {
		resources := slices.DeleteFunc(set.All(), func(r *manifest.Resource) bool { return r.Kind() == "CustomResourceDefinition" })
		set.Parse(resources)
		for _, r := range resources {
			c.check(r)
		}
	}
	return c
}

// checkTypesOnRead checks what functions read from now on, before they can edit it, and parses nothing else.
func (in Input) checkTypesOnRead() *typeCheck {
	c := &typeCheck{checked: map[*manifest.Resource]bool{}}
	for _, set := range in.sets() {
		set.Watch(func(r *manifest.Resource, keys []string, value *node.Node) {
			if !fieldtype.Fits(r.Identity(), keys, value) {
				c.check(r)
			}
		})
	}
	return c
}

func (c *typeCheck) check(r *manifest.Resource) {
	if c.checked[r] {
		return
	}
	c.checked[r] = true
	mismatches := fieldtype.Check(r)
	// Local config is never applied, but istioctl reads an IstioOperator that is marked so.
	if len(mismatches) == 0 || r.LocalConfig() && r.Identity().Group() != "install.istio.io" {
		return
	}
	for _, m := range mismatches {
		c.mistyped = append(c.mistyped, Malformed.At(At(r, m.Node), "%s, so meshpatch cannot read it; correct it", m.Cause))
	}
}

// addTo puts the values of the wrong type first, since they may be the cause of other findings.
// It leaves out one that a function has already reported as an error, in its own words.
func (c *typeCheck) addTo(findings Findings) Findings {
	if len(c.mistyped) == 0 {
		return findings
	}
	type field struct {
		resource *manifest.Resource
		path     node.Path
	}
	reported := map[field]bool{}
	for _, f := range findings {
		if f.Severity == Error {
			reported[field{f.Resource, f.Field}] = true
		}
	}
	all := lists.Filter(c.mistyped, func(f *Finding) bool { return !reported[field{f.Resource, f.Field}] })
	return append(all, findings...)
}
