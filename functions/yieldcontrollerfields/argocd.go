package yieldcontrollerfields

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	syncOptions      = "argocd.argoproj.io/sync-options"
	serverSideOption = "ServerSideApply=true"
	replaceOption    = "Replace=true"
)

// argoRules indexes ignoreDifferences by the name that each rule is for, or "".
type argoRules map[string][]*node.Node

func (known argoRules) add(rules ...*node.Node) {
	for _, rule := range rules {
		known[node.Text(rule, "name")] = append(known[node.Text(rule, "name")], rule)
	}
}

// ignores reports whether a rule names the field by a JSON pointer, a jq path or its field manager.
func (known argoRules) ignores(c claim) bool {
	covers := func(rule *node.Node) bool {
		return argoSelects(rule, c.resource) &&
			(slices.ContainsFunc(node.Texts(rule, "jsonPointers"), c.isWithin) || slices.ContainsFunc(node.Texts(rule, "jqPathExpressions"), c.isNamedBy) ||
				slices.Contains(node.Texts(rule, "managedFieldsManagers"), c.manager))
	}
	return slices.ContainsFunc(known[c.resource.Name()], covers) || slices.ContainsFunc(known[""], covers)
}

func argoSelects(rule *node.Node, r *manifest.Resource) bool {
	name, namespace := node.Text(rule, "name"), node.Text(rule, "namespace")
	return matches(node.Text(rule, "group"), r.Identity().Group()) && matches(node.Text(rule, "kind"), r.Kind()) &&
		(name == "" || name == r.Name()) && (namespace == "" || namespace == liveNamespace(r))
}

// clusterWideRules returns the ignore rules in Argo CD's own settings, which hold for every Application.
func clusterWideRules(pass *fn.Pass) []*node.Node {
	var found []*node.Node
	for _, r := range pass.Mesh.Named(mesh.ConfigMap, "", "argocd-cm") {
		for key, text := range node.Fields(r.Root(), "data") {
			subject, isRule := strings.CutPrefix(key, "resource.customizations.ignoreDifferences.")
			if !isRule {
				continue
			}
			rule, err := manifest.ParseText(node.Text(text))
			if err != nil || !node.IsMap(rule) {
				continue
			}
			group, kind, hasGroup := strings.Cut(subject, "_")
			if subject == "all" {
				group, kind = "*", "*"
			} else if !hasGroup {
				group, kind = "", subject
			}
			node.Set(rule, "group", node.String(group))
			node.Set(rule, "kind", node.String(kind))
			found = append(found, rule)
		}
	}
	return found
}

func (known argoRules) ruleFor(r *manifest.Resource) (rule *node.Node, isNew bool) {
	rule = target(r, func(text string) string { return text })
	existing := lists.First(known[r.Name()], func(other *node.Node) bool {
		return lists.All(targetKeys, func(key string) bool { return node.Text(other, key) == node.Text(rule, key) })
	})
	return cmp.Or(existing, rule), existing == nil
}
