package yieldcontrollerfields

import (
	"slices"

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

// application is an Argo CD Application, or an ApplicationSet with its template.
type application struct{ *manifest.Resource }

func argoApplications(pass *fn.Pass) []application {
	var apps []application
	for _, r := range pass.Select("argoproj.io", "Application", "ApplicationSet") {
		apps = append(apps, application{r})
	}
	return apps
}

func (a application) spec() *node.Node {
	if a.Kind() == "ApplicationSet" {
		return node.Get(a.Root(), "spec", "template", "spec")
	}
	return node.Get(a.Root(), "spec")
}

func (a application) hasOption(option string) bool {
	return slices.Contains(node.Texts(a.spec(), "syncPolicy", "syncOptions"), option)
}

// respects reports whether a sync of the application leaves the field alone.
func (a application) respects(c claim) bool {
	return a.hasOption(respectOption) && argoIgnores(a.spec(), c)
}

// argoIgnores reports whether a rule names the field, as this function or a JSON pointer would spell it.
func argoIgnores(spec *node.Node, c claim) bool {
	return slices.ContainsFunc(node.Items(spec, "ignoreDifferences"), func(rule *node.Node) bool {
		name, namespace := node.Text(rule, "name"), node.Text(rule, "namespace")
		return matches(node.Text(rule, "group"), c.resource.Identity().Group()) && matches(node.Text(rule, "kind"), c.resource.Kind()) &&
			(name == "" || name == c.resource.Name()) && (namespace == "" || namespace == liveNamespace(c.resource)) &&
			(slices.Contains(node.Texts(rule, "jqPathExpressions"), c.jq) || slices.Contains(node.Texts(rule, "jsonPointers"), c.pointer))
	})
}

// addArgoIgnore adds the fields of one resource to an Application's spec, and reports whether any was new.
func addArgoIgnore(spec *node.Node, claims []claim) (bool, error) {
	var expressions []string
	for _, c := range claims {
		if !argoIgnores(spec, c) {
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
	if i := slices.IndexFunc(list.Content, func(other *node.Node) bool { return sameTarget(rule, other) }); i >= 0 {
		rule = list.Content[i]
	} else {
		node.Append(list, rule)
	}
	return addMissing(rule, "jqPathExpressions", expressions)
}

func sameTarget(a, b *node.Node) bool {
	return !slices.ContainsFunc([]string{"group", "kind", "name", "namespace"}, func(key string) bool {
		return node.Text(a, key) != node.Text(b, key)
	})
}

func (y *yielder) respectIgnores(app application) {
	changed, err := setRespect(app.spec())
	switch {
	case err != nil:
		y.pass.Report(fn.Malformed, fn.At(app.Resource, app.spec()), "cannot add %s: %v", respectOption, err)
	case changed:
		y.pass.Report(respectAdded, fn.At(app.Resource, node.Get(app.spec(), "syncPolicy", "syncOptions")),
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
