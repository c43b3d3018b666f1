package yieldcontrollerfields

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The two sync options that keep a sync from overwriting an ignored field.
const (
	// respectOption copies the ignored fields from the live object by a merge patch. Where they lie in a list without a merge key,
	// that copies the whole list: normalizeTargetResources in https://github.com/argoproj/argo-cd/blob/v3.5.1/controller/sync.go.
	respectOption = "RespectIgnoreDifferences=true"
	// outOfSyncOption leaves out each resource that has no other difference. Argo Rollouts advises it:
	// https://github.com/argoproj/argo-rollouts/blob/master/docs/features/traffic-management/istio.md#integrating-with-gitops.
	outOfSyncOption = "ApplyOutOfSyncOnly=true"
)

var syncOptionAdded = rules.Add(fn.Rule{
	Code: "yield-respect-added", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "An Argo CD sync overwrites the fields that the Application ignores.",
	Effect:  "By itself, `ignoreDifferences` only hides the difference.",
	Advice: "Add `RespectIgnoreDifferences=true` to `syncPolicy.syncOptions`, or `ApplyOutOfSyncOnly=true` if a rule points inside a list " +
		"of a custom resource. Either applies to the whole Application.",
})

var listFrozen = rules.Add(fn.Rule{
	Code: "yield-list-frozen", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "Argo CD never applies later changes to a list, such as a VirtualService's routes.",
	Effect: "An ignore rule points inside a list that has no merge key, as every list of a custom resource is. " +
		"With `RespectIgnoreDifferences=true`, each sync then keeps the whole live list.",
	Advice: "Use `ApplyOutOfSyncOnly=true` in its place. If other ignore rules need `RespectIgnoreDifferences`, " +
		"move this resource to an Application of its own.",
	Symptoms: []string{`RespectIgnoreDifferences.*(not|never).*(appl|sync|updat)`},
})

var listFrozenRefused = listFrozen.As(fn.Error, "when a rule is needed inside such a list, and your other rules rely on `RespectIgnoreDifferences`")

// mergedLists are the lists of Kubernetes' own kinds that have a patchMergeKey.
var mergedLists = []string{
	"webhooks", "containers", "initContainers", "ephemeralContainers", "env", "ports", "volumes", "volumeMounts", "volumeDevices",
	"imagePullSecrets", "hostAliases", "topologySpreadConstraints", "resourceClaims", "secrets", "ownerReferences", "conditions",
	"matchConditions", "variables",
}

// isCustomGroup tells the groups of CRDs. The Gateway API's is the one that meshes use under k8s.io.
func isCustomGroup(group string) bool {
	return strings.Contains(group, ".") && (!strings.HasSuffix(group, ".k8s.io") || group == "gateway.networking.k8s.io")
}

// listStep matches a list's key and a step into it, in a JSON pointer or a jq path.
var listStep = lazy.NewRegexp(`(\w+)(?:/\d+(?:/|$)|["\]?\s|.]*\[[-\d:\s]*\])`)

// entersWholeList reports whether a path leads into a list that a merge patch can only replace whole.
func entersWholeList(group, path string) bool {
	if strings.HasPrefix(path, "/status/") || strings.HasPrefix(path, ".status.") {
		return false
	}
	return slices.ContainsFunc(listStep().FindAllStringSubmatch(path, -1), func(step []string) bool {
		return isCustomGroup(group) || !slices.Contains(mergedLists, step[1])
	})
}

func (c claim) inWholeList() bool { return entersWholeList(c.resource.Identity().Group(), c.pointer) }

func pathsOf(rule *node.Node) []*node.Node {
	return slices.Concat(node.Items(rule, "jsonPointers"), node.Items(rule, "jqPathExpressions"))
}

// pathIntoWholeList returns the first such path of an ignore rule, or nil.
func pathIntoWholeList(rule *node.Node) *node.Node {
	return lists.First(pathsOf(rule), func(path *node.Node) bool { return entersWholeList(node.Text(rule, "group"), node.Text(path)) })
}

// ruleIntoWholeList returns an ignore rule under which respectOption freezes a list, or nil.
// One of Argo CD's own settings counts only if the Application deploys a resource of its kind.
func (y *yielder) ruleIntoWholeList(app *deployer) *node.Node {
	enters := func(rule *node.Node) bool { return pathIntoWholeList(rule) != nil }
	if own := lists.First(node.Items(app.spec, "ignoreDifferences"), enters); own != nil {
		return own
	}
	shared := slices.Concat(slices.Collect(maps.Values(y.sharedRules))...)
	return lists.First(lists.Filter(shared, enters), func(rule *node.Node) bool {
		return slices.ContainsFunc(y.pass.All(), func(r *manifest.Resource) bool {
			return argoSelects(rule, r) && slices.Contains(y.deployers.of(r), app)
		})
	})
}

func (y *yielder) freezesList(d *deployer) bool {
	return d.hasOption(respectOption) && y.ruleIntoWholeList(d) != nil
}

// ruleThatNeedsRespect returns a rule for a field that no known controller writes again once a sync has reset it, or nil.
func (y *yielder) ruleThatNeedsRespect(app *deployer) *node.Node {
	return lists.First(node.Items(app.spec, "ignoreDifferences"), func(rule *node.Node) bool {
		isRestored := func(expression string) bool {
			return slices.ContainsFunc(y.claims, func(c claim) bool {
				return !c.configured && c.jq == expression && argoSelects(rule, c.resource)
			})
		}
		needsIt := func(path *node.Node) bool {
			return !entersWholeList(node.Text(rule, "group"), node.Text(path)) && !isRestored(node.Text(path))
		}
		return slices.ContainsFunc(pathsOf(rule), needsIt) || len(node.Items(rule, "managedFieldsManagers")) > 0
	})
}

// settleSyncOptions gives an Application the option under which its ignore rules hold and freeze nothing else.
func (y *yielder) settleSyncOptions(app *deployer, ignored []claim) {
	rule := y.ruleIntoWholeList(app)
	switch {
	case rule == nil:
		y.addSyncOption(app, respectOption, "a sync overwrites ignored fields")
	case app.hasOption(respectOption):
		y.thaw(app, rule, ignored)
	default:
		y.addSyncOption(app, outOfSyncOption, "every sync overwrites ignored fields, and "+respectOption+" would freeze a list")
	}
}

func (y *yielder) addSyncOption(app *deployer, option, harm string) {
	changed, err := setSyncOption(app.spec, option)
	switch {
	case err != nil:
		y.pass.Report(fn.Malformed, fn.At(app.Resource, app.spec), "cannot add %s: %v", option, err)
	case changed:
		rule := syncOptionAdded
		// If it ignores nothing yet, the missing rule is the fault.
		if len(app.argoRules)+len(y.sharedRules) == 0 {
			rule = rule.OnlyInRun()
		}
		y.pass.Report(rule, syncOptionsOf(app), "without %s, %s", option, harm).Changed("set it, for the whole Application")
	}
}

// thaw puts outOfSyncOption in the place of respectOption, unless that would expose a field of the user's.
func (y *yielder) thaw(app *deployer, rule *node.Node, ignored []claim) {
	const fault = "with %s, the ignore rule %s makes each sync keep the %s's whole live list, so later changes to it in Git never apply"
	path, kind := node.Text(pathIntoWholeList(rule)), node.Text(rule, "kind")
	if other := y.ruleThatNeedsRespect(app); other != nil {
		outcome := listFrozen
		if slices.ContainsFunc(ignored, claim.inWholeList) {
			outcome = listFrozenRefused
		}
		y.pass.Report(outcome, syncOptionsOf(app),
			fault+"; the rule for %s relies on that option, so move the %[3]s to an Application of its own, or replace the option with %[5]s",
			respectOption, path, kind, node.Text(other, "kind"), outOfSyncOption)
		return
	}
	finding := y.pass.Report(listFrozen, syncOptionsOf(app), fault, respectOption, path, kind)
	if y.pass.Mesh.InInput(app.Resource) {
		removeSyncOption(app.spec, respectOption)
		_, _ = setSyncOption(app.spec, outOfSyncOption) // the list is there, since it held the other option
		finding.Changed("replaced the option with %s", outOfSyncOption)
	}
}

func syncOptionsOf(app *deployer) fn.Place {
	return fn.At(app.Resource, node.Get(app.spec, "syncPolicy", "syncOptions"))
}

func setSyncOption(spec *node.Node, option string) (bool, error) {
	policy, err := node.EnsureMap(spec, "syncPolicy")
	if err != nil {
		return false, err
	}
	removed := removeSyncOption(spec, strings.TrimSuffix(option, "true")+"false")
	added, err := addMissing(policy, "syncOptions", []string{option})
	return added || removed, err
}

func removeSyncOption(spec *node.Node, option string) bool {
	return node.Remove(node.Get(spec, "syncPolicy", "syncOptions"), func(item *node.Node) bool { return node.Text(item) == option }) > 0
}
