package yieldcontrollerfields

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	replaceOption = "Replace=true"
	respectOption = "RespectIgnoreDifferences=true"
)

var respectAdded = rules.Add(fn.Rule{
	Code: "yield-respect-added", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "An Argo CD Application lacks the sync option `RespectIgnoreDifferences=true`.",
	Effect:  "`ignoreDifferences` only hides the difference, and a sync still overwrites the field.",
	Advice:  "Run `yield-controller-fields applier=argocd`. The option also applies to the Application's other ignore rules.",
})

func argoApplications(pass *fn.Pass) []*manifest.Resource {
	return pass.Select("argoproj.io", "Application", "ApplicationSet")
}

// specOf returns the spec of an Application or a Kustomization, or of an ApplicationSet's template.
func specOf(r *manifest.Resource) *node.Node {
	if r.Kind() == "ApplicationSet" {
		return node.Get(r.Root(), "spec", "template", "spec")
	}
	return node.Get(r.Root(), "spec")
}

func hasOption(app *manifest.Resource, option string) bool {
	return slices.Contains(node.Texts(specOf(app), "syncPolicy", "syncOptions"), option)
}

// asksForReplace reports whether a resource tells Argo CD to replace it.
func asksForReplace(r *manifest.Resource) bool {
	const options = "argocd.argoproj.io/sync-options"
	return r.Mentions(options) && strings.Contains(r.Annotation(options), replaceOption)
}

// argoRules indexes ignoreDifferences by the name that each rule is for, or "".
type argoRules map[string][]*node.Node

func (known argoRules) add(rules ...*node.Node) {
	for _, rule := range rules {
		known[node.Text(rule, "name")] = append(known[node.Text(rule, "name")], rule)
	}
}

// ignores reports whether a rule names the field by a JSON pointer or a jq path, for its list item or for all.
func (known argoRules) ignores(c claim) bool {
	covers := func(rule *node.Node) bool {
		namespace := node.Text(rule, "namespace")
		return matches(node.Text(rule, "group"), c.resource.Identity().Group()) && matches(node.Text(rule, "kind"), c.resource.Kind()) &&
			(namespace == "" || namespace == liveNamespace(c.resource)) &&
			(slices.Contains(node.Texts(rule, "jsonPointers"), c.pointer) || slices.ContainsFunc(node.Texts(rule, "jqPathExpressions"), c.isNamedBy))
	}
	return slices.ContainsFunc(known[c.resource.Name()], covers) || slices.ContainsFunc(known[""], covers)
}

var jqChoice = regexp.MustCompile(`\? \| select\(\.\w+ == (\d+|"[^"\\]*")\) \| |\?`)

func (c claim) isNamedBy(expression string) bool {
	return expression == c.jq || strings.ReplaceAll(expression, "?", "") == jqChoice.ReplaceAllString(c.jq, "")
}

// argoIgnorer returns a function that adds the fields of one resource to an Application's spec.
func argoIgnorer(spec *node.Node) ignorer {
	known := argoRules{}
	known.add(node.Items(spec, "ignoreDifferences")...)
	return func(claims []claim) (bool, error) {
		var expressions []string
		for _, c := range claims {
			if !known.ignores(c) {
				expressions = append(expressions, c.jq)
			}
		}
		if len(expressions) == 0 {
			return false, nil
		}
		list, err := node.EnsureList(spec, "ignoreDifferences")
		if err != nil {
			return false, err
		}
		rule := target(claims[0].resource, func(text string) string { return text })
		sameName := known[claims[0].resource.Name()]
		if i := slices.IndexFunc(sameName, func(other *node.Node) bool { return targetKey(other) == targetKey(rule) }); i >= 0 {
			rule = sameName[i]
		} else {
			node.Append(list, rule)
			known.add(rule)
		}
		return addMissing(rule, "jqPathExpressions", expressions)
	}
}

func (y *yielder) respectIgnores(app *manifest.Resource) {
	changed, err := setRespect(specOf(app))
	switch {
	case err != nil:
		y.pass.Report(fn.Malformed, fn.At(app, specOf(app)), "cannot add %s: %v", respectOption, err)
	case changed:
		y.pass.Report(respectAdded, fn.At(app, node.Get(specOf(app), "syncPolicy", "syncOptions")),
			"without %s, a sync overwrites ignored fields", respectOption).Changed("set it, for all of its ignore rules")
	}
}

func setRespect(spec *node.Node) (bool, error) {
	policy, err := node.EnsureMap(spec, "syncPolicy")
	if err != nil {
		return false, err
	}
	removed := node.Remove(node.Get(policy, "syncOptions"), func(option *node.Node) bool {
		return node.Text(option) == "RespectIgnoreDifferences=false"
	})
	added, err := addMissing(policy, "syncOptions", []string{respectOption})
	return added || removed > 0, err
}
