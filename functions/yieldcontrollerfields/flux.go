package yieldcontrollerfields

import (
	"maps"
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io"

// fluxTarget quotes each part, since Flux reads it as a regular expression.
func fluxTarget(r *manifest.Resource) *node.Node { return target(r, regexp.QuoteMeta) }

// fluxRules indexes spec.ignore by target. A rule for every object is under everyObject.
type fluxRules map[targetParts][]*node.Node

var everyObject targetParts

func (known fluxRules) add(rules ...*node.Node) {
	for _, rule := range rules {
		// A target with other keys selects by labels or annotations, which this function does not write.
		selector := node.Get(rule, "target")
		if !slices.ContainsFunc(slices.Collect(maps.Keys(node.TextMap(selector))), func(key string) bool { return !slices.Contains(targetKeys[:], key) }) {
			known[targetKey(selector)] = append(known[targetKey(selector)], rule)
		}
	}
}

func (known fluxRules) ignores(c claim) bool {
	covers := func(rule *node.Node) bool { return slices.Contains(node.Texts(rule, "paths"), c.pointer) }
	return slices.ContainsFunc(known[targetKey(fluxTarget(c.resource))], covers) || slices.ContainsFunc(known[everyObject], covers)
}

// fluxIgnorer returns a function that adds the fields of one resource to a Kustomization's spec.
func fluxIgnorer(spec *node.Node) ignorer {
	known := fluxRules{}
	known.add(node.Items(spec, "ignore")...)
	return func(claims []claim) (bool, error) {
		list, err := node.EnsureList(spec, "ignore")
		if err != nil {
			return false, err
		}
		selector := fluxTarget(claims[0].resource)
		if len(known[targetKey(selector)]) == 0 {
			rule := node.Map(node.Entry("target", selector))
			node.Append(list, rule)
			known.add(rule)
		}
		var pointers []string
		for _, c := range claims {
			pointers = append(pointers, c.pointer)
		}
		return addMissing(known[targetKey(selector)][0], "paths", pointers)
	}
}
