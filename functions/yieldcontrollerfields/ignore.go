package yieldcontrollerfields

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var ignoreAdded = rules.Add(fn.Rule{
	Code: "yield-ignore-added", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "An Argo CD Application or a Flux Kustomization lacks the rule that leaves a controller's field alone.",
	Effect:  "The object shows as out of sync, and each sync reverts the field.",
	Advice:  "Run `yield-controller-fields` with your `applier`, which adds the rule.",
})

var webhookReplaced = rules.Add(fn.Rule{
	Code: "yield-webhook-replaced", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Each sync replaces a webhook configuration that a controller completes on the cluster.",
	Effect:  "The webhook loses its CA bundle or its rules, and fails every call or intercepts nothing until the controller writes them again.",
	Advice:  "Run `yield-controller-fields` with your `applier`, which adds an ignore rule.",
})

var ignoreToPaste = rules.Add(fn.Rule{
	Code: "yield-ignore-needed", Severity: fn.Warning,
	Summary:  "A field needs an ignore rule, and the Application or Kustomization to hold it is not in the input.",
	Effect:   "Until the rule is there, each sync reverts the field.",
	Advice:   "Run `yield-controller-fields` with your `applier`, and paste the block that it prints. A plugin cannot do it: Argo CD reads these settings only from the Application.",
	Symptoms: []string{`(webhook ?configuration|failurePolicy).*Out ?Of ?Sync|Out ?Of ?Sync.*(webhook ?configuration|failurePolicy)`},
})

var applicationUnclear = rules.Add(fn.Rule{
	Code: "yield-application-unclear", Severity: fn.Error,
	Summary: "The input holds several Argo CD Applications, and the config does not say which one deploys these resources.",
	Advice:  "Name it in `applications`.",
})

// findHomes returns the objects that are to hold the ignore rules.
// A Flux Kustomization has to be named, since Flux before kustomize-controller 1.9 rejects the field.
func (y *yielder) findHomes() []*manifest.Resource {
	var candidates []*manifest.Resource
	kind := "Application"
	switch y.config.applier() {
	case argoCD:
		candidates = y.apps
		if len(y.config.Applications) == 0 && len(candidates) == 1 {
			return candidates
		}
	case flux:
		kind = "Kustomization"
		candidates = y.kustomizations
	}
	var homes []*manifest.Resource
	for _, name := range y.config.Applications {
		named := slices.DeleteFunc(slices.Clone(candidates), func(r *manifest.Resource) bool {
			return name != r.Name() && name != r.Namespace()+"/"+r.Name()
		})
		if len(named) == 0 && !y.config.Optional {
			y.pass.Report(fn.TargetMissing, fn.Place{}, "the input has no %s named %q%s", kind, name, spell.Hint(name, namesOf(candidates)))
		}
		homes = append(homes, named...)
	}
	return homes
}

func (y *yielder) writeIgnores() {
	switch {
	case len(y.ignored) == 0 || y.pass.Failed():
	case len(y.homes) > 0:
		for _, home := range y.homes {
			y.writeInto(home)
		}
	case y.config.applier() == argoCD && len(y.config.Applications) == 0 && len(y.apps) > 1:
		y.pass.Report(applicationUnclear, y.ignored[0].place(),
			"this needs an ignore rule; set applications to the one that deploys it: %s", strings.Join(namesOf(y.apps), ", "))
	default:
		y.printBlock()
	}
}

// ignorer adds an ignore rule for the fields of one resource, and reports whether any was new.
type ignorer func([]claim) (bool, error)

func (y *yielder) ignorerFor(spec *node.Node) ignorer {
	if y.config.applier() == argoCD {
		return argoIgnorer(spec)
	}
	return fluxIgnorer(spec)
}

func (y *yielder) writeInto(home *manifest.Resource) {
	spec := specOf(home)
	add := y.ignorerFor(spec)
	for _, claims := range byResource(y.ignored) {
		changed, err := add(claims)
		if err != nil {
			y.pass.Report(fn.Malformed, fn.At(home, spec), "cannot add an ignore rule: %v", err)
			return
		}
		if changed {
			y.pass.Report(y.ruleFor(claims[0]), claims[0].place(), "%s writes %s, and each sync would undo that", claims[0].Writer, labelsOf(claims)).
				Changed("added an ignore rule to %s", home)
		}
	}
	if y.config.applier() == argoCD {
		y.respectIgnores(home)
	}
}

func (y *yielder) ruleFor(c claim) *fn.Rule {
	if y.replaces(c.resource) && slices.Contains(webhookKinds, c.resource.Kind()) {
		return webhookReplaced
	}
	return ignoreAdded
}

func (y *yielder) printBlock() {
	spec := node.Map()
	add := y.ignorerFor(spec)
	home := "the Flux Kustomization (kustomize-controller 1.9 or later), or name that in applications, or set freeze: true"
	if y.config.applier() == argoCD {
		home = "the Argo CD Application, if it is not there yet"
	}
	for _, claims := range byResource(y.ignored) {
		_, _ = add(claims) // an empty map has no field of the wrong shape
	}
	if y.config.applier() == argoCD {
		_, _ = setRespect(spec)
	}
	block := yaml.NewRNode(node.Map(node.Entry("spec", spec))).MustString()
	y.pass.Report(ignoreToPaste, y.ignored[0].place(), "each sync reverts what controllers write; add this to %s:\n%s", home, strings.TrimSpace(block))
}

// liveNamespace is the namespace to find r by, or "" for any. Appliers clear a stray one on a cluster-scoped object.
func liveNamespace(r *manifest.Resource) string {
	id := r.Identity()
	if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: id.APIVersion, Kind: id.Kind}) {
		return ""
	}
	return id.Namespace
}

var targetKeys = [...]string{"group", "kind", "name", "namespace"}

// targetParts holds the value of each of targetKeys.
type targetParts [len(targetKeys)]string

// target names r in an ignore rule, with each part passed through quote.
func target(r *manifest.Resource, quote func(string) string) *node.Node {
	m := node.Map()
	for i, part := range (targetParts{r.Identity().Group(), r.Kind(), r.Name(), liveNamespace(r)}) {
		if part != "" {
			node.Set(m, targetKeys[i], node.String(quote(part)))
		}
	}
	return m
}

func targetKey(target *node.Node) targetParts {
	var parts targetParts
	for i, key := range targetKeys {
		parts[i] = node.Text(target, key)
	}
	return parts
}

// addMissing appends to the list under key the texts that it lacks, and reports whether there were any.
func addMissing(m *node.Node, key string, texts []string) (bool, error) {
	list, err := node.EnsureList(m, key)
	if err != nil {
		return false, err
	}
	before := len(list.Content)
	for _, text := range texts {
		if !slices.Contains(node.Texts(list), text) {
			node.Append(list, node.String(text))
		}
	}
	return len(list.Content) > before, nil
}

func namesOf(resources []*manifest.Resource) []string {
	var names []string
	for _, r := range resources {
		names = append(names, r.Name())
	}
	return names
}
