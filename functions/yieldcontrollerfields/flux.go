package yieldcontrollerfields

import (
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io"

// fluxTarget quotes each part, since Flux reads it as a regular expression.
func fluxTarget(r *manifest.Resource) *node.Node { return target(r, regexp.QuoteMeta) }

// fluxIgnores reports whether a Kustomization has a rule for the field, with this function's target or with none.
func fluxIgnores(kustomization *manifest.Resource, c claim) bool {
	return slices.ContainsFunc(node.Items(kustomization.Root(), "spec", "ignore"), func(rule *node.Node) bool {
		selector := node.Get(rule, "target")
		return (selector == nil || node.Equal(selector, fluxTarget(c.resource))) && slices.Contains(node.Texts(rule, "paths"), c.pointer)
	})
}

// addFluxIgnore adds the fields of one resource to a Kustomization's spec, and reports whether any was new.
func addFluxIgnore(spec *node.Node, claims []claim) (bool, error) {
	list, err := node.EnsureList(spec, "ignore")
	if err != nil {
		return false, err
	}
	selector := fluxTarget(claims[0].resource)
	i := slices.IndexFunc(list.Content, func(rule *node.Node) bool { return node.Equal(node.Get(rule, "target"), selector) })
	if i < 0 {
		i = len(list.Content)
		node.Append(list, node.Map(node.Entry("target", selector)))
	}
	var pointers []string
	for _, c := range claims {
		pointers = append(pointers, c.pointer)
	}
	return addMissing(list.Content[i], "paths", pointers)
}
