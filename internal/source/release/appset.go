package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file expands an ApplicationSet, as far as the repository tells what it generates.
// https://argo-cd.readthedocs.io/en/stable/operator-manual/applicationset/Generators/

// maxGenerated is the most Applications that one ApplicationSet may give.
const maxGenerated = 10_000

type applicationSet struct {
	Reader
	resource *manifest.Resource
	spec     *node.Node
	// read holds the resolved paths of the files that gave parameters.
	read []string
	// asksServer names a generator that does. It stands for one Application, whose parameters are unknown.
	asksServer string
	// documents gives, for each string of the generator and of its files, the document that holds it.
	documents map[*node.Node]values.Layer
}

func (rd Reader) expand(r *manifest.Resource) (apps []Application, failure error) {
	for _, generator := range node.Items(r.Root(), "spec", "generators") {
		set := &applicationSet{Reader: rd, resource: r, spec: node.Get(r.Root(), "spec"), documents: map[*node.Node]values.Layer{}}
		set.noteStrings(values.Layer{Resource: r}, generator)
		all, err := set.generate(generator)
		for _, parameters := range all {
			var app Application
			if app, err = set.application(generator, parameters); err != nil {
				break
			}
			apps = append(apps, app)
		}
		failure = cmp.Or(failure, err)
	}
	return apps, failure
}

func (s *applicationSet) filler(parameters *node.Node) filler {
	if node.IsTrue(s.spec, "goTemplate") {
		return goTemplate(parameters, nil)
	}
	return plainTemplate(parameters)
}

func (s *applicationSet) application(generator, parameters *node.Node) (Application, error) {
	template := node.Get(s.spec, "template")
	for _, settings := range node.Fields(generator) {
		template = Overlay(template, withoutEmpty(node.Get(settings, "template")))
	}
	fill, patchText := s.filler(parameters), node.Text(s.spec, "templatePatch")
	filled, err := fill.fill(template)
	if err != nil {
		return Application{}, err
	}
	given := s.passOn(template, filled, parameters)
	patch, err := fill(patchText)
	if err != nil {
		return Application{}, err
	}
	patches, err := manifest.ParseFile("templatePatch", []byte(patch))
	for _, patch := range patches {
		filled = Overlay(filled, patch)
	}
	app := Application{Resource: s.resource, Name: node.Text(filled, "metadata", "name"), Spec: node.Get(filled, "spec"), Inputs: s.read}
	app.parameters = given
	if s.asksServer == "" {
		return app, err
	}
	// A label of the cluster may also decide a condition or a default.
	written := settingsOf(node.Get(template, "spec")) + patchText
	if isOpen(settingsOf(app.Spec)) || strings.Contains(written, "metadata.") {
		app.Unknown = "what the " + s.asksServer + " generator of the ApplicationSet " + s.resource.Name() + " fills in"
	}
	if isOpen(app.Name) {
		app.Name = normalize(strings.NewReplacer(unknown, "any", noValue, "any").Replace(app.Name))
	}
	for key, value := range node.TextMap(app.Spec, "destination") {
		if isOpen(value) {
			app.Spec = Overlay(app.Spec, node.Map(node.Entry("destination", node.StringMap(map[string]string{key: ""}))))
		}
	}
	return app, err
}

// settingsOf returns the fields of an Application's sources that say what to render of a repository, and how.
func settingsOf(spec *node.Node) string {
	var text string
	for _, source := range values.ArgoSources(spec) {
		for key, value := range node.Fields(source) {
			if key != "repoURL" && key != "targetRevision" {
				text += node.JSON(value)
			}
		}
	}
	return text
}

// noValue is what a Go template prints for a parameter that it lacks.
const noValue = "<no value>"

func isOpen(text string) bool {
	return strings.Contains(text, unknown) || strings.Contains(text, noValue) || strings.Contains(text, "{{") ||
		strings.Contains(text, `\u003cno value`)
}

// withoutEmpty drops the fields that the CRD makes a generator's template spell out.
func withoutEmpty(n *node.Node) *node.Node {
	if !node.IsMap(n) {
		if node.IsNull(n) || node.IsScalar(n) && n.Value == "" {
			return nil
		}
		return n
	}
	var fields []node.Pair
	for key, value := range node.Fields(n) {
		fields = append(fields, node.Entry(key, withoutEmpty(value)))
	}
	return node.Map(fields...)
}

// generate returns the parameters of each Application, as a map.
func (s *applicationSet) generate(generator *node.Node) (all []*node.Node, err error) {
	for kind, settings := range node.Fields(generator) {
		switch kind {
		case "selector":
		case "list":
			all, err = fromList(settings)
		case "git":
			all, err = s.fromGit(settings)
		case "clusters":
			all, err = s.fromClusters(settings)
		case "matrix":
			all, err = s.fromMatrix(node.Items(settings, "generators"))
		case "merge":
			all, err = s.fromMerge(settings)
		default:
			s.asksServer, all = kind, []*node.Node{node.Map()}
		}
		if err != nil {
			return nil, err
		}
	}
	if len(all) > maxGenerated {
		return nil, errTooMany
	}
	selector := node.Get(generator, "selector")
	return slices.DeleteFunc(all, func(parameters *node.Node) bool {
		return selector != nil && s.asksServer == "" && !selects(selector, flatten(parameters))
	}), nil
}

var errTooMany = fmt.Errorf("it generates more than %d Applications", maxGenerated)

func fromList(list *node.Node) ([]*node.Node, error) {
	more, err := manifest.ParseText(node.Text(list, "elementsYaml"))
	return slices.Concat(node.Items(list, "elements"), node.Items(more)), err
}

// fromMatrix pairs the parameters of two generators. The second may use those of the first, which win.
func (s *applicationSet) fromMatrix(generators []*node.Node) ([]*node.Node, error) {
	if len(generators) != 2 {
		return nil, fmt.Errorf("a matrix has %d generators, and needs two", len(generators))
	}
	firsts, err := s.generate(generators[0])
	if err != nil {
		return nil, err
	}
	// A generator's values are filled in later, with its own parameters too.
	bare := node.Map()
	for kind, settings := range node.Fields(generators[1]) {
		own := *settings
		own.Content = slices.Clone(own.Content)
		node.Delete(&own, "values")
		node.Set(bare, kind, &own)
	}
	var all []*node.Node
	for _, first := range firsts {
		generator, err := s.filler(first).fill(bare)
		if err != nil {
			return nil, err
		}
		seconds, err := s.generate(generator)
		if err != nil {
			return nil, err
		}
		for i := range seconds {
			seconds[i] = Overlay(seconds[i], first)
		}
		for _, settings := range node.Fields(generators[1]) {
			if seconds, err = s.withValues(seconds, settings); err != nil {
				return nil, err
			}
		}
		if all = append(all, seconds...); len(all) > maxGenerated {
			return nil, errTooMany
		}
	}
	return all, nil
}

// fromMerge lays the parameters of each later generator over those of the first that have the same merge keys.
func (s *applicationSet) fromMerge(merge *node.Node) (all []*node.Node, err error) {
	key := func(parameters *node.Node) string {
		flat := flatten(parameters)
		return strings.Join(lists.Map(node.Texts(merge, "mergeKeys"), func(name string) string { return flat[name] }), "\x00")
	}
	for i, generator := range node.Items(merge, "generators") {
		generated, err := s.generate(generator)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			all = generated
			continue
		}
		byKey := map[string]*node.Node{}
		for _, parameters := range generated {
			byKey[key(parameters)] = parameters
		}
		for j := range all {
			all[j] = Overlay(all[j], byKey[key(all[j])])
		}
	}
	return all, nil
}

// withValues adds a generator's values to each set of parameters.
func (s *applicationSet) withValues(all []*node.Node, settings *node.Node) ([]*node.Node, error) {
	for i, parameters := range all {
		if given := node.Get(settings, "values"); given != nil {
			filled, err := s.filler(parameters).fill(given)
			if err != nil {
				return nil, err
			}
			all[i] = Overlay(parameters, node.Map(node.Entry("values", filled)))
		}
	}
	return all, nil
}

// selects evaluates a Kubernetes label selector.
func selects(selector *node.Node, labels map[string]string) bool {
	for key, value := range node.TextMap(selector, "matchLabels") {
		if own, has := labels[key]; !has || own != value {
			return false
		}
	}
	return !slices.ContainsFunc(node.Items(selector, "matchExpressions"), func(expression *node.Node) bool {
		value, has := labels[node.Text(expression, "key")]
		in := has && slices.Contains(node.Texts(expression, "values"), value)
		return !map[string]bool{"In": in, "NotIn": !in, "Exists": has, "DoesNotExist": !has}[node.Text(expression, "operator")]
	})
}
