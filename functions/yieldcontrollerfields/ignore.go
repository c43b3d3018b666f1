package yieldcontrollerfields

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var ignoreAdded = rules.Add(fn.Rule{
	Code: "yield-ignore-added", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "Argo CD or Flux keeps reverting what a controller writes.",
	Effect:  "The resource never stays in sync, and the field flips between the controller's value and the one in Git.",
	Advice:  "Run `meshpatch run yield-controller-fields` with your `applier`, which adds an ignore rule for those fields alone.",
	Symptoms: []string{
		`(webhook ?configuration|failurePolicy).*Out.?Of.?Sync|Out.?Of.?Sync.*(webhook ?configuration|failurePolicy)`,
		`(rollout|canary).*(weights?|VirtualService).*(revert|reset|flap|Out.?Of.?Sync)`, `(revert|reset|Out.?Of.?Sync).*(VirtualService|canary).*weight`,
		`conflicts? with "rollouts-controller"`,
	},
})

var webhookReplaced = rules.Add(fn.Rule{
	Code: "yield-webhook-replaced", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Each sync wipes a webhook's CA bundle or rules.",
	Effect:  "The sync replaces the whole configuration, so the webhook fails every call or intercepts nothing until its controller writes them again.",
	Advice:  "Run `meshpatch run yield-controller-fields` with your `applier`, which adds an ignore rule.",
})

var ignoreToPaste = rules.Add(fn.Rule{
	Code: "yield-ignore-needed", Severity: fn.Warning,
	Summary:  "Each sync reverts a controller's field until you add an ignore rule.",
	Effect:   "The rule belongs in an Application or Flux object that meshpatch cannot edit here. Argo CD reads it only from the Application, so a plugin cannot add it either.",
	Advice:   "Paste the block into the Application or Kustomization. If that is in the source tree, `yield-controller-fields` with `applier` and `applications` adds it.",
	Symptoms: []string{`(webhook ?configuration|failurePolicy).*Out ?Of ?Sync|Out ?Of ?Sync.*(webhook ?configuration|failurePolicy)`},
})

var applicationUnclear = rules.Add(fn.Rule{
	Code: "yield-application-unclear", Severity: fn.Error,
	Summary: "It is not clear which Argo CD Application should get the ignore rule.",
	Effect:  "A rule in the wrong Application protects nothing.",
	Advice:  "Set `applications` to the one that deploys these resources.",
})

// editable returns the applier's objects that are in the input.
func (y *yielder) editable() []*deployer {
	return lists.Filter(y.deployers.all, func(d *deployer) bool { return d.applier == y.config.applier() && y.pass.Mesh.InInput(d.Resource) })
}

// findHomes returns the objects that are to hold the ignore rules.
// A Flux Kustomization has to be named, since Flux before kustomize-controller 1.9 rejects the field.
func (y *yielder) findHomes() []*deployer {
	candidates, kind := y.editable(), "Application"
	if y.config.applier() == flux {
		kind = "Kustomization, or HelmRelease with drift detection,"
	} else if len(y.config.Applications) == 0 && len(candidates) == 1 {
		return candidates
	}
	var homes []*deployer
	for _, name := range y.config.Applications {
		named := lists.Filter(candidates, func(d *deployer) bool { return name == d.Name() || name == d.Namespace()+"/"+d.Name() })
		if len(named) == 0 && !y.config.Optional {
			y.pass.Report(fn.TargetMissing, fn.Place{}, "the input has no %s named %q%s", kind, name, spell.Hint(name, namesOf(candidates)))
		}
		homes = append(homes, named...)
	}
	return homes
}

// homesOf returns the homes that deploy r. If nothing shows which do, the user's choice stands: all of them.
func (y *yielder) homesOf(r *manifest.Resource) []*deployer {
	if len(y.homes) == 0 {
		return nil
	}
	own := lists.Filter(y.deployers.of(r), func(d *deployer) bool { return slices.Contains(y.homes, d) })
	if len(own) == 0 && y.appliesAll && !y.helmApplies(r) {
		return y.homes
	}
	return own
}

func (y *yielder) writeIgnores() {
	y.writeHelmIgnores()
	switch {
	case y.pass.Failed():
	case len(y.homes) > 0:
		byHome := map[*deployer][]claim{}
		for _, c := range y.ignored {
			for _, home := range y.homesOf(c.resource) {
				byHome[home] = append(byHome[home], c)
			}
		}
		for _, home := range y.homes {
			switch claims := byHome[home]; {
			case len(claims) > 0 && y.pass.Mesh.InInput(home.Resource):
				y.writeInto(home, claims)
			case len(claims) > 0:
				y.printBlock(home.String(), home.Kind(), claims)
			case y.freezesList(home):
				y.settleSyncOptions(home, nil)
			}
		}
	case len(y.ignored) == 0:
	case y.config.applier() == flux:
		y.printBlock("the Flux Kustomization (kustomize-controller 1.9 or later), or name that in applications, or set freeze: true", "", y.ignored)
	case len(y.config.Applications) == 0 && len(y.editable()) > 1:
		y.pass.Report(applicationUnclear, y.ignored[0].place(),
			"this needs an ignore rule; set applications to the one that deploys it: %s", strings.Join(namesOf(y.editable()), ", "))
	default:
		y.printBlock("the Argo CD Application, if it is not there yet", "", y.ignored)
	}
}

// writeHelmIgnores settles the claims on what helm-controller applies. No other object's rule reaches those, and every
// HelmRelease can hold one, so it need not be named.
func (y *yielder) writeHelmIgnores() {
	var releases []*deployer
	byRelease := map[*deployer][]claim{}
	y.ignored = slices.DeleteFunc(y.ignored, func(c claim) bool {
		if y.config.applier() != flux || !y.helmApplies(c.resource) || len(y.homesOf(c.resource)) > 0 {
			return false
		}
		for _, release := range lists.Filter(y.deployers.of(c.resource), func(d *deployer) bool { return d.heals }) {
			if byRelease[release] == nil {
				releases = append(releases, release)
			}
			byRelease[release] = append(byRelease[release], c)
		}
		return true
	})
	for _, release := range releases {
		if len(y.config.Applications) == 0 && y.pass.Mesh.InInput(release.Resource) {
			y.writeInto(release, byRelease[release])
		} else {
			y.printBlock(release.String(), helmRelease, byRelease[release])
		}
	}
}

// ignoreRules is the rules of one object, in the form of Argo CD or Flux.
type ignoreRules interface {
	add(rules ...*node.Node)
	ignores(claim) bool
	// ruleFor returns the rule that is for just this resource, or a new one.
	ruleFor(*manifest.Resource) (rule *node.Node, isNew bool)
}

// ignorerFor returns a function that adds the fields of one resource to the ignore rules in spec, and reports whether any was new.
func (y *yielder) ignorerFor(spec *node.Node) func([]claim) (bool, error) {
	var known ignoreRules = fluxRules{}
	rulesKey, pathsKey, pathOf := "ignore", "paths", func(c claim) string { return c.pointer }
	if y.config.applier() == argoCD {
		known, rulesKey, pathsKey, pathOf = argoRules{}, "ignoreDifferences", "jqPathExpressions", func(c claim) string { return c.jq }
	}
	known.add(node.Items(spec, rulesKey)...)
	return func(claims []claim) (bool, error) {
		unignored := slices.DeleteFunc(slices.Clone(claims), known.ignores)
		if len(unignored) == 0 {
			return false, nil
		}
		list, err := node.EnsureList(spec, rulesKey)
		if err != nil {
			return false, err
		}
		rule, isNew := known.ruleFor(claims[0].resource)
		if isNew {
			node.Append(list, rule)
			known.add(rule)
		}
		return addMissing(rule, pathsKey, lists.Map(unignored, pathOf))
	}
}

func (y *yielder) writeInto(home *deployer, ignored []claim) {
	add := y.ignorerFor(home.spec)
	for _, claims := range byResource(ignored) {
		changed, err := add(claims)
		if err != nil {
			y.pass.Report(fn.Malformed, fn.At(home.Resource, home.spec), "cannot add an ignore rule: %v", err)
			return
		}
		if changed {
			rule := ignoreAdded
			if r := claims[0].resource; y.replaces(r) && slices.Contains(webhookKinds, r.Kind()) {
				rule = webhookReplaced
			}
			y.pass.Report(rule, claims[0].place(), "%s has no ignore rule, so each sync reverts what %s writes to %s", home.Resource, claims[0].Writer, fieldsOf(claims)).
				Changed("added one")
		}
	}
	if y.config.applier() == argoCD {
		y.settleSyncOptions(home, ignored)
	}
}

// printBlock gives the rules to paste into a home of some kind that is not in the input.
func (y *yielder) printBlock(home, kind string, ignored []claim) {
	root := node.Map()
	path := map[string][]string{"ApplicationSet": {"template", "spec"}, helmRelease: {"driftDetection"}}[kind]
	spec, _ := node.EnsureMap(root, append([]string{"spec"}, path...)...) // an empty map has no field of the wrong shape
	add := y.ignorerFor(spec)
	for _, claims := range byResource(ignored) {
		_, _ = add(claims)
	}
	switch {
	case y.config.applier() != argoCD:
	case slices.ContainsFunc(ignored, claim.inWholeList):
		_, _ = setSyncOption(spec, outOfSyncOption)
		home += ", and leave out " + respectOption + ", which would freeze the list"
	default:
		_, _ = setSyncOption(spec, respectOption)
	}
	y.pass.Report(ignoreToPaste, ignored[0].place(), "each sync reverts what controllers write; add this to %s:\n%s", home, strings.TrimSpace(yaml.NewRNode(root).MustString()))
}

// liveNamespace is the namespace to find r by, or "" for any. Appliers clear a stray one on a cluster-scoped object.
func liveNamespace(r *manifest.Resource) string {
	id := r.Identity()
	if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: id.APIVersion, Kind: id.Kind}) {
		return ""
	}
	return id.Namespace
}

var targetKeys = []string{"group", "kind", "name", "namespace"}

// targetParts returns r's value for each of targetKeys.
func targetParts(r *manifest.Resource) []string {
	return []string{r.Identity().Group(), r.Kind(), r.Name(), liveNamespace(r)}
}

// target names r in an ignore rule, with each part passed through quote.
func target(r *manifest.Resource, quote func(string) string) *node.Node {
	m := node.Map()
	for i, part := range targetParts(r) {
		if part != "" {
			node.Set(m, targetKeys[i], node.String(quote(part)))
		}
	}
	return m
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

func namesOf(deployers []*deployer) []string { return lists.Map(deployers, (*deployer).Name) }
