package yieldcontrollerfields

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// fluxTarget quotes each part, since Flux reads it as a regular expression.
func fluxTarget(r *manifest.Resource) *node.Node { return target(r, regexp.QuoteMeta) }

// fluxRules indexes ignore rules by the name that each is for, or by "" if that is a pattern or absent.
type fluxRules map[string][]*node.Node

func (known fluxRules) add(rules ...*node.Node) {
	for _, rule := range rules {
		name := strings.ReplaceAll(node.Text(rule, "target", "name"), `\.`, ".")
		if !pathSafe.MatchString(name) {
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
	for i, part := range (targetParts{r.Identity().Group(), r.Kind(), r.Name(), liveNamespace(r)}) {
		if pattern := node.Text(target, targetKeys[i]); pattern != "" && pattern != part {
			if matched, _ := regexp.MatchString("^(?:"+pattern+")$", part); !matched {
				return false
			}
		}
	}
	return true
}

// fluxIgnorer returns a function that adds the fields of one resource to a Kustomization's spec, or a HelmRelease's driftDetection.
func fluxIgnorer(spec *node.Node) ignorer {
	known := fluxRules{}
	known.add(node.Items(spec, "ignore")...)
	return func(claims []claim) (bool, error) {
		var pointers []string
		for _, c := range claims {
			if !known.ignores(c) {
				pointers = append(pointers, c.pointer)
			}
		}
		if len(pointers) == 0 {
			return false, nil
		}
		list, err := node.EnsureList(spec, "ignore")
		if err != nil {
			return false, err
		}
		rule := node.Map(node.Entry("target", fluxTarget(claims[0].resource)))
		sameName := known[claims[0].resource.Name()]
		if i := slices.IndexFunc(sameName, func(other *node.Node) bool { return node.Equal(node.Get(other, "target"), node.Get(rule, "target")) }); i >= 0 {
			rule = sameName[i]
		} else {
			node.Append(list, rule)
			known.add(rule)
		}
		return addMissing(rule, "paths", pointers)
	}
}
