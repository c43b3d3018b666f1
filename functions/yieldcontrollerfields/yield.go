package yieldcontrollerfields

import (
	"encoding/base64"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// webhookWiped is the complaint in words, since this fault often prints no error.
const webhookWiped = `(wip|overwrit|reset|revert).*(webhook ?configuration|caBundle)|(webhook ?configuration|caBundle).*(wip|overwrit|reset|revert)`

var fieldDropped = rules.Add(fn.Rule{
	Code: "yield-field-declared", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "Each apply wipes a field that a controller writes.",
	Effect:  "The controller's value is gone until it is written again, and a server-side apply fails with a conflict.",
	Advice:  "Run `meshpatch run yield-controller-fields`, which drops the field from the manifest.",
	Symptoms: []string{
		`conflicts? with "[^"]+"[\s\S]*\.(caBundle|rules)\b`, `failed calling webhook.*x509: certificate signed by unknown authority`, `KNV2005`,
		`caBundle: Invalid value`, `(caBundle|aggregat).*Out ?Of ?Sync|Out ?Of ?Sync.*caBundle`, webhookWiped,
	},
})

var droppedAtCost = rules.Add(fn.Rule{
	Code: "yield-drop-has-cost", Severity: fn.Warning, Unfixed: fn.Warning,
	Summary:  "Each apply reverts a workload's replicas or a Knative webhook's rules.",
	Effect:   "The controller's value is gone until it is written again. Dropping the field ends that, at a one-time cost.",
	Advice:   "Run `meshpatch run yield-controller-fields` with your `applier`. Under Argo CD or Flux it keeps a webhook's `rules` and has them ignored.",
	Symptoms: []string{`conflicts? with "[^"]+"[\s\S]*\.spec\.replicas`, `conflicts? with "[^"]+"[\s\S]*knative\.dev"\]\.rules`, webhookWiped},
})

var valueKept = rules.Add(fn.Rule{
	Code: "yield-value-kept", Severity: fn.Info,
	Summary: "A field that a controller may write was kept, since it holds a real value.",
	Effect:  "Each apply puts this value back over the controller's.",
	Advice:  "If it is left over from an export, remove it. Keep it if the CA is your own, since nothing would restore it.",
})

var dropRefused = rules.Add(fn.Rule{
	Code: "yield-drop-refused", Severity: fn.Error,
	Summary: "One of your rules would drop something that nothing restores.",
	Effect:  "Without its real CA bundle, servers or pinned node port, the resource stops working.",
	Advice:  "Change the rule's action to `drop-empty` or `ignore`.",
})

var policySet = rules.Add(fn.Rule{
	Code: "yield-failure-policy-set", Severity: fn.Info,
	Summary: "An Istio validator now ships `failurePolicy: Fail`, as istiod would set it.",
	Effect:  "On a first install, Istio resources are refused until istiod is ready.",
	Advice:  "Have your applier retry, or install istiod in an earlier wave.",
})

// yielder settles the claims of one pass.
type yielder struct {
	pass   *fn.Pass
	config *Config
	// homes are the deployers that get the ignore rules.
	deployers *deployers
	homes     []*deployer
	// appliesAll means that the user has named the applier, which then applies even what no home is seen to deploy.
	appliesAll bool
	// sharedRules are those of Argo CD's own settings.
	sharedRules argoRules
	// reconciles means that the input shows an applier which keeps applying.
	reconciles bool
	// claims are all that the catalogue and the rules give.
	claims []claim
	// ignored and exposed hold the claims that get an ignore rule, and those that the applier offers nothing for.
	ignored, exposed []claim
}

func newYielder(pass *fn.Pass, config *Config) *yielder {
	y := &yielder{pass: pass, config: config, deployers: findDeployers(pass), sharedRules: argoRules{}}
	y.reconciles = len(y.deployers.all)+len(pass.Select("configsync.gke.io", "RootSync", "RepoSync")) > 0
	if len(y.deployers.all) > 0 {
		y.sharedRules.add(clusterWideRules(pass)...)
	}
	return y
}

// run settles the claims that are wanted.
func (y *yielder) run(wanted func(claim) bool) {
	// Defaults come first, since a Rollout may claim a weight that is written here.
	if y.config.applier() == argoCD {
		for _, r := range y.diffedWithDefaults() {
			y.spellDefaults(r)
		}
	}
	y.claims = findClaims(y.pass, y.config, y.replaces)
	for _, each := range y.claims {
		if each.Action != keep && wanted(each) {
			y.yield(each)
		}
	}
	y.finish()
}

func (y *yielder) yield(c claim) {
	switch {
	case c.entry == istioFailurePolicy && y.config.IstioFailurePolicy == "fail":
		y.setFail(c)
		return
	case c.value == nil && !c.addsField:
	case c.settled != nil && node.Equal(c.value, c.settled):
		return
	case c.Action == dropEmpty && !isPlaceholder(c.value):
		y.pass.Report(valueKept, c.place(), "%s may write this field, but it holds a real value, so it stays", c.Writer)
		return
	case c.Action == ignore || c.Action == freeze || c.Action == ignoreOrDrop && y.canProtect(c):
		y.protect(c)
		return
	default:
		y.drop(c)
		c.value = nil
	}
	if c.Action == freeze || y.replaces(c.resource) {
		y.protect(c)
	}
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
		finding := y.pass.Report(droppedAtCost, c.place(), fault, c.Writer).Changed("dropped it; %s", c.cost)
		if c.Action == ignoreOrDrop {
			finding.Caution = "; under Argo CD, add applier=argocd to keep it"
		}
		finding.Caution += "; the cost of dropping it: " + c.cost
	}
	if node.Get(c.resource.Root(), "metadata", "annotations") == c.parent {
		deleteAnnotation(c.resource, c.key)
	} else {
		node.Delete(c.parent, c.key)
	}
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
