package yieldcontrollerfields

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// fluxRules indexes ignore rules by the name that each is for, or by "" if that is a pattern or absent.
type fluxRules map[string][]*node.Node

func (known fluxRules) add(rules ...*node.Node) {
	for _, rule := range rules {
		name := strings.ReplaceAll(node.Text(rule, "target", "name"), `\.`, ".")
		if !pathSafe().MatchString(name) {
			name = ""
		}
		known[name] = append(known[name], rule)
	}
}

func (known fluxRules) ignores(c claim) bool {
	covers := func(rule *node.Node) bool {
		return slices.ContainsFunc(node.Texts(rule, "paths"), c.isWithin) && fluxSelects(node.Get(rule, "target"), c.resource)
	}
	return slices.ContainsFunc(known[c.resource.Name()], covers) || slices.ContainsFunc(known[""], covers)
}

// fluxSelects reads each part of a target as a regular expression. It takes a selector of labels or annotations to fit.
func fluxSelects(target *node.Node, r *manifest.Resource) bool {
	for i, part := range targetParts(r) {
		if pattern := node.Text(target, targetKeys[i]); pattern != "" && pattern != part {
			if matched, _ := regexp.MatchString("^(?:"+pattern+")$", part); !matched {
				return false
			}
		}
	}
	return true
}

// ruleFor quotes each part of the target, since Flux reads it as a regular expression.
func (known fluxRules) ruleFor(r *manifest.Resource) (rule *node.Node, isNew bool) {
	wanted := target(r, regexp.QuoteMeta)
	existing := lists.First(known[r.Name()], func(other *node.Node) bool { return node.Equal(node.Get(other, "target"), wanted) })
	return cmp.Or(existing, node.Map(node.Entry("target", wanted))), existing == nil
}
