package yieldcontrollerfields

import (
	"encoding/base64"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// webhookWiped is the complaint in words, since this fault often prints no error.
const webhookWiped = `(wip|overwrit|reset|revert).*(webhook ?configuration|caBundle)|(webhook ?configuration|caBundle).*(wip|overwrit|reset|revert)`

var fieldDropped = rules.Add(fn.Rule{
	Code: "yield-field-declared", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "A manifest declares a field that a controller writes.",
	Effect:  "Each apply wipes the controller's value until it is written again, or fails with a conflict when server-side.",
	Advice:  "Run `yield-controller-fields`, which drops the field.",
	Symptoms: []string{
		`conflicts? with "[^"]+"[\s\S]*\.(caBundle|rules)\b`, `failed calling webhook.*x509: certificate signed by unknown authority`, `KNV2005`,
		`caBundle: Invalid value`, `(caBundle|aggregat).*Out ?Of ?Sync|Out ?Of ?Sync.*caBundle`, webhookWiped,
	},
})

var droppedAtCost = rules.Add(fn.Rule{
	Code: "yield-drop-has-cost", Severity: fn.Warning, Unfixed: fn.Warning,
	Summary:  "A manifest declares a field that a controller writes, and dropping it has a one-time cost.",
	Effect:   "Each apply reverts the controller's value, or fails with a conflict when server-side.",
	Advice:   "Run `yield-controller-fields` with your `applier`. Argo CD can be told to ignore a webhook's `rules`, which then stay; give check the Application too, so that it sees that.",
	Symptoms: []string{`conflicts? with "[^"]+"[\s\S]*\.spec\.replicas`, `conflicts? with "[^"]+"[\s\S]*knative\.dev"\]\.rules`, webhookWiped},
})

var valueKept = rules.Add(fn.Rule{
	Code: "yield-value-kept", Severity: fn.Info,
	Summary: "A field that a controller may write holds real content, such as a CA bundle, and was left as it is.",
	Advice:  "If it is a leftover from an export, remove it yourself. With a CA of your own, nothing would restore it.",
})

var dropRefused = rules.Add(fn.Rule{
	Code: "yield-drop-refused", Severity: fn.Error,
	Summary: "One of your rules would drop a real CA bundle, a Gateway's servers or a pinned node port.",
	Effect:  "The resource would stop working, and nothing would restore it.",
	Advice:  "Use the action `drop-empty` or `ignore`.",
})

var policySet = rules.Add(fn.Rule{
	Code: "yield-failure-policy-set", Severity: fn.Info,
	Summary: "An Istio validator now ships the `failurePolicy: Fail` that istiod would set.",
	Advice:  "On a first install, Istio resources are refused until istiod is ready, so the applier has to retry.",
})

// yielder settles the claims of one run.
type yielder struct {
	pass   *fn.Pass
	config *Config
	// apps and kustomizations are all that the input holds, and homes those that get the ignore rules.
	apps           []*manifest.Resource
	kustomizations []*manifest.Resource
	homes          []*manifest.Resource
	// argoRules and fluxRules are the ignore rules that are in effect before the run.
	argoRules argoRules
	fluxRules fluxRules
	// replacesAll means that the applier replaces every object, and reconciles that the input shows one which keeps applying.
	replacesAll, reconciles bool
	// ignored and exposed hold the claims that get an ignore rule, and those that the applier offers nothing for.
	ignored, exposed []claim
}

func newYielder(pass *fn.Pass, config *Config) *yielder {
	y := &yielder{
		pass: pass, config: config, apps: argoApplications(pass), kustomizations: pass.Select(fluxGroup, "Kustomization"),
		argoRules: argoRules{}, fluxRules: fluxRules{},
	}
	y.homes = y.findHomes()
	y.replacesAll = config.CreateOnly || slices.ContainsFunc(y.homes, func(home *manifest.Resource) bool { return hasOption(home, replaceOption) })
	y.reconciles = len(y.apps)+len(y.kustomizations)+len(pass.Select("configsync.gke.io", "RootSync", "RepoSync")) > 0
	for _, app := range y.apps {
		if hasOption(app, respectOption) {
			y.argoRules.add(node.Items(specOf(app), "ignoreDifferences")...)
		}
	}
	for _, kustomization := range y.kustomizations {
		y.fluxRules.add(node.Items(specOf(kustomization), "ignore")...)
	}
	return y
}

func (y *yielder) yield(c claim) {
	if c.Action == keep || y.pass.Checking && (y.alreadyProtected(c) || y.isHarmless(c)) {
		return
	}
	if c.entry == istioFailurePolicy && y.config.IstioFailurePolicy == "fail" {
		y.setFail(c)
		return
	}
	switch {
	case c.value == nil:
	case node.Equal(c.value, c.settled):
		return
	case c.Action == dropEmpty && !isPlaceholder(c.value):
		y.pass.Report(valueKept, c.place(), "%s may write this field, but it holds a real value, so it stays", c.Writer)
		return
	case c.Action == ignore || c.Action == freeze || c.Action == ignoreOrDrop && y.canProtect(c):
		// Check leaves these out: projects ship them on purpose, and the remedy depends on the applier.
		if !y.pass.Checking || y.replaces(c.resource) {
			y.protect(c)
		}
		return
	default:
		y.drop(c)
		c.value = nil
	}
	if c.Action == freeze || y.replaces(c.resource) {
		y.protect(c)
	}
}

// isHarmless is true of an empty field that the controller fills again at once. It troubles only an applier that keeps reconciling.
func (y *yielder) isHarmless(c claim) bool {
	return c.healsAtOnce && isPlaceholder(c.value) && !y.reconciles
}

func (y *yielder) setFail(c claim) {
	if node.IsMap(c.parent) && node.Set(c.parent, c.key, node.Clone(c.settled)) {
		y.pass.Report(policySet, fn.At(c.resource, node.Get(c.parent, c.key)),
			"set to Fail, as istiod would; on a first install, Istio resources are refused until istiod is ready")
	}
}

func (y *yielder) drop(c claim) {
	if content := requiredContent(c); content != "" {
		y.pass.Report(dropRefused, c.place(), "dropping this would lose %s; use the action drop-empty or ignore", content)
		return
	}
	const fault = "%s writes this field, and each apply would undo that"
	if c.cost == "" {
		y.pass.Report(fieldDropped, c.place(), fault, c.Writer).Changed("dropped it")
	} else {
		y.pass.Report(droppedAtCost, c.place(), fault+"%s", c.Writer, y.beforeDropping(c)).Changed("dropped it; %s", c.cost)
	}
	node.Delete(c.parent, c.key)
	if metadata := node.Get(c.resource.Root(), "metadata"); len(c.parent.Content) == 0 && node.Get(metadata, "annotations") == c.parent {
		node.Delete(metadata, "annotations")
	}
}

// beforeDropping is what to know before running the fix that check prints, which assumes kubectl.
func (y *yielder) beforeDropping(c claim) string {
	switch {
	case !y.pass.Checking:
		return ""
	case c.Action == ignoreOrDrop:
		return "; under Argo CD, add applier=argocd to keep it; the cost of dropping it: " + c.cost
	}
	return "; the cost of dropping it: " + c.cost
}

// requiredContent names what must never be dropped, if the field is or holds such a thing.
func requiredContent(c claim) string {
	content := ""
	node.Walk(node.Map(node.Entry(c.key, c.value)), func(m *node.Node) {
		switch {
		case !isPlaceholder(node.Get(m, "caBundle")):
			content = "a real caBundle"
		case c.resource.Is("", "Service") && !node.IsNull(node.Get(m, "nodePort")):
			content = "a pinned nodePort"
		case c.resource.Is("networking.istio.io", "Gateway") && len(node.Items(m, "servers")) > 0:
			content = "the Gateway's servers"
		}
	})
	return content
}

// isPlaceholder is true of an empty value, and of base64 for white space or for the two characters \n.
func isPlaceholder(value *node.Node) bool {
	if !node.IsScalar(value) {
		return value == nil || len(value.Content) == 0
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(value.Value))
	return err == nil && (strings.TrimSpace(string(decoded)) == "" || string(decoded) == `\n`)
}
