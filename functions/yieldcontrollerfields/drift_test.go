package yieldcontrollerfields

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func resource(apiVersion, kind, name, body string) string {
	return "---\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + body + "\n"
}

func application(name, namespace, policy, more string) string {
	return resource("argoproj.io/v1alpha1", "Application", name+", namespace: argocd",
		"spec: {destination: {namespace: "+namespace+"}, syncPolicy: {"+policy+"}, "+more+"}")
}

func rollout(routing string) string {
	return resource("argoproj.io/v1alpha1", "Rollout", "cart, namespace: shop", "spec: {strategy: {canary: {trafficRouting: {"+routing+"}}}}")
}

func ignoring(group, kind, how string) string {
	return "ignoreDifferences: [{group: " + group + ", kind: " + kind + ", " + how + "}]"
}

const (
	healing    = "automated: {selfHeal: true}"
	respecting = healing + ", syncOptions: [RespectIgnoreDifferences=true]"
	sparing    = healing + ", syncOptions: [ApplyOutOfSyncOnly=true]"
	serverSide = "syncOptions: [ServerSideApply=true]"
	newRule    = "yield-ignore-added"
)

var (
	validator = resource(admission+"/v1", validating, "istiod-default-validator",
		"webhooks: [{name: validation.istio.io, failurePolicy: Ignore, clientConfig: {service: {name: istiod, namespace: mesh}}}]")
	routes = resource("networking.istio.io/v1", "VirtualService", "cart, namespace: shop",
		"spec: {hosts: [a], http: [{name: other, route: [{destination: {host: b}}]}, {name: main, route: [{destination: {host: a}, weight: 100}, {destination: {host: c}}]}]}")
	canary    = routes + rollout("istio: {virtualService: {name: cart, routes: [main]}}")
	httpRoute = resource("gateway.networking.k8s.io/v1", "HTTPRoute", "cart, namespace: shop", "spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: a, port: 80}]}]}")
)

func marked(annotation string) string {
	return strings.Replace(validator, "-validator}", "-validator, annotations: {"+annotation+"}}", 1)
}

func TestARuleInsideAListNeverMeetsRespectIgnoreDifferences(t *testing.T) {
	replicas := ignoring("apps", "Deployment", "jsonPointers: [/spec/replicas]")
	inList := ignoring("example.com", "Thing", "jsonPointers: [/spec/items/0/a]")
	for name, input := range map[string]string{
		"weights":               canary + application("shop", "shop", healing, ""),
		"the option is there":   canary + application("shop", "shop", respecting, ""),
		"beside a webhook":      validator + canary + application("shop", "shop", respecting, ""),
		"the user's rule is in": validator + application("mesh", "mesh", healing, inList),
		"no Application":        canary,
	} {
		result := fntest.Run(t, Definition, "applier: argocd", input)
		if result.Failed() || strings.Contains(result.Output, respectOption) || !strings.Contains(result.Output+result.Text(), outOfSyncOption) {
			t.Errorf("%s:\n%s%s", name, result.Text(), result.Output)
		}
	}
	result := fntest.Run(t, Definition, "applier: argocd", canary+application("shop", "shop", respecting, replicas))
	if !result.Failed() || !strings.Contains(result.Text(), "the rule for Deployment relies on that option, so move the VirtualService") {
		t.Errorf("want a refusal:\n%s", result.Text())
	}
}

func TestWhatHelmControllerAppliesIsNeverFrozen(t *testing.T) {
	input := func(mode string) string {
		return strings.Replace(validator, "-validator}", "-validator, labels: {release: base}}", 1) +
			resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "all", "spec: {}") +
			resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", "base, namespace: mesh", "spec: {driftDetection: {mode: "+mode+"}}")
	}
	result := fntest.Run(t, Definition, "applier: flux\nfreeze: true", input("enabled"))
	wantCodes(t, result, newRule)
	if release := fntest.Load(t, result.Output).All()[2]; len(node.Items(release.Root(), "spec", "driftDetection", "ignore")) != 1 {
		t.Errorf("the HelmRelease has no rule:\n%s", result.Output)
	}
	wantCodes(t, fntest.Run(t, Definition, "applier: flux\napplications: [all]", input("enabled")), "yield-ignore-needed")
	if result := fntest.Run(t, Definition, "applier: flux\nfreeze: true", input("disabled")); !result.Failed() {
		t.Errorf("want a refusal:\n%s", result.Text())
	}
}

func TestCheckFindsDriftAndItsFixEndsIt(t *testing.T) {
	weights := func(how string) string {
		return canary + application("shop", "shop", sparing, ignoring("networking.istio.io", "VirtualService", how))
	}
	policy := func(how string) string {
		return validator + application("mesh", "mesh", healing, ignoring(admission, validating, how))
	}
	kustomization := func(spec string) string {
		return resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "all", "spec: {"+spec+"}")
	}
	release := func(mode string) string {
		return resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", "base, namespace: mesh", "spec: {driftDetection: {mode: "+mode+"}}")
	}
	for name, c := range map[string]struct{ input, codes, fix string }{
		"failure policy":       {validator + application("mesh", "mesh", healing, ""), newRule, `{"applier":"argocd"}`},
		"no self-healing":      {validator + application("mesh", "mesh", "automated: {}", ""), "", ""},
		"no applier":           {validator + canary + httpRoute, "", ""},
		"one of two":           {validator + application("mesh", "mesh", healing, "") + application("shop", "shop", healing, ""), newRule, `{"applier":"argocd","applications":["argocd/mesh"]}`},
		"only the other heals": {validator + application("mesh", "mesh", "", "") + application("shop", "shop", healing, ""), "", ""},
		"each its own rule": {validator + canary + application("mesh", "mesh", healing, "") + application("shop", "shop", healing, ""), newRule + " " + newRule,
			`{"applier":"argocd","applications":["argocd/mesh","argocd/shop"]}`},
		"rule in the other one": {validator + application("mesh", "mesh", healing, "") +
			application("shop", "shop", respecting, ignoring(admission, validating, "jsonPointers: [/webhooks]")), newRule, ""},
		"hidden by a pointer": {policy("jsonPointers: [/webhooks/0/failurePolicy]"), "", ""},
		"hidden by manager":   {policy("managedFieldsManagers: [pilot-discovery]"), "", ""},
		"another manager":     {policy("managedFieldsManagers: [other]"), newRule + " yield-respect-added", ""},
		"hidden for all Applications": {validator + application("mesh", "mesh", healing, "") + resource("v1", "ConfigMap", "argocd-cm",
			"data: {resource.customizations.ignoreDifferences."+admission+"_"+validating+": 'jqPathExpressions: [\".webhooks[]?.failurePolicy\"]'}"), "", ""},

		"Kustomization":       {validator + kustomization("path: ./mesh"), "yield-ignore-added", `{"applier":"flux","applications":["all"]}`},
		"suspended":           {validator + kustomization("suspend: true"), "", ""},
		"Flux's own rule":     {validator + kustomization("ignore: [{paths: [/webhooks], target: {kind: '.*WebhookConfiguration'}}]"), "", ""},
		"rule for other kind": {validator + kustomization("ignore: [{paths: [/webhooks], target: {kind: Service}}]"), "yield-ignore-added", ""},
		"HelmRelease":         {validator + release("enabled"), "yield-ignore-added", `{"applier":"flux","applications":["mesh/base"]}`},
		"its mark is unread":  {marked("kustomize.toolkit.fluxcd.io/ssa: IfNotPresent") + release("enabled"), "yield-freeze-unread " + newRule, ""},
		"its own mark":        {marked(driftDetection+": disabled") + release("enabled"), "", ""},
		"Flux's mark in Argo": {marked("kustomize.toolkit.fluxcd.io/ssa: IfNotPresent") + application("mesh", "mesh", healing, ""), newRule, ""},
		"it only warns":       {validator + release("warn"), "", ""},

		"weights":             {canary + application("shop", "shop", healing, ""), newRule, ""},
		"someone's chart":     {canary + application("redis", "shop", healing, "source: {chart: redis}"), "", ""},
		"a hydrated chart":    {canary + application("redis", "shop", healing, "sourceHydrator: {drySource: {chart: redis}}"), "", ""},
		"an overruled path":   {canary + application("redis", "shop", healing, "source: {path: shop}, sources: [{chart: redis}]"), "", ""},
		"all weights ignored": {weights("jqPathExpressions: ['.spec.http[].route[].weight']"), "", ""},
		"route ignored":       {weights(`jqPathExpressions: ['.spec.http[] | select(.name=="main")']`), "", ""},
		"other route ignored": {weights(`jqPathExpressions: ['.spec.http[] | select(.name != "main") | .route[].weight']`), "yield-ignore-added", ""},
		"one weight ignored":  {weights("jsonPointers: [/spec/http/1/route/0/weight]"), "yield-ignore-added", ""},
		"not respected":       {strings.Replace(weights("jsonPointers: [/spec/http]"), "=true", "=false", 1), "yield-respect-added", ""},
		"as 081978d wrote it": {strings.Replace(weights("jqPathExpressions: ['.spec.http[].route[].weight']"), outOfSyncOption, respectOption, 1), "yield-list-frozen", ""},
		"another custom list": {application("shop", "shop", respecting, ignoring("example.com", "Thing", "jsonPointers: [/spec/ports/0/name]")), "yield-list-frozen", ""},
		"a list with no key":  {application("shop", "shop", respecting, ignoring("networking.k8s.io", "Ingress", "jqPathExpressions: ['.spec.rules | .[].host']")), "yield-list-frozen", ""},
		"a list with a key":   {application("shop", "shop", respecting, ignoring("apps", "Deployment", "jqPathExpressions: ['.spec.template.spec.containers[].image']")), "", ""},
		"a rule for all Applications": {routes + application("shop", "shop", respecting, "") + resource("v1", "ConfigMap", "argocd-cm",
			"data: {resource.customizations.ignoreDifferences.networking.istio.io_VirtualService: 'jsonPointers: [/spec/http/0]'}"), "yield-list-frozen", ""},
		"weights beside a webhook": {validator + canary + application("shop", "shop", healing, ""), newRule + " " + newRule, ""},
		"other namespace":          {routes + rollout("istio: {virtualServices: [{name: cart.edge}]}") + application("shop", "shop", healing, ""), "", ""},
		"subsets": {rollout("istio: {destinationRule: {name: cart, canarySubsetName: next, stableSubsetName: now}}") + application("shop", "shop", healing, "") +
			resource("networking.istio.io/v1", "DestinationRule", "cart", "spec: {host: a, subsets: [{name: next, labels: {app: a}}]}"), newRule, ""},
		"Gateway API plugin": {httpRoute + rollout("plugins: {argoproj-labs/gatewayAPI: {httpRoute: cart}}") + application("shop", "shop", healing, ""), newRule, ""},

		"defaults":          {httpRoute + application("shop", "shop", serverSide, ""), "yield-defaults-omitted", `{"applier":"argocd"}`},
		"client-side apply": {httpRoute + application("shop", "shop", healing, ""), "", ""},
		"server-side diff":  {httpRoute + application("shop, annotations: {argocd.argoproj.io/compare-options: ServerSideDiff=true}", "shop", serverSide, ""), "", ""},
		"defaults ignored":  {httpRoute + application("shop", "shop", serverSide, ignoring("gateway.networking.k8s.io", "HTTPRoute", "jsonPointers: [/spec/rules, /spec/parentRefs]")), "", ""},
		"certificateRefs": {application("shop", "shop", serverSide, "") + resource("gateway.networking.k8s.io/v1", "Gateway", "edge",
			"spec: {listeners: [{name: a, tls: {certificateRefs: [{name: a}]}}]}"), "yield-defaults-omitted", ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Check(t, Definition, c.input, fn.CheckOptions{})
			if wantCodes(t, result, c.codes); c.codes == "" {
				return
			}
			fix := result.Findings[0].Fix
			if got := node.JSON(node.From(fix.Config)); c.fix != "" && got != c.fix {
				t.Errorf("suggested %s, want %s", got, c.fix)
			}
			fixed := fntest.RunSteps(t, []fn.Step{*fix}, c.input)
			if fixed.Failed() {
				t.Fatal(fixed.Text())
			}
			wantCodes(t, fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}), "")
		})
	}
}

func TestAnApplicationOutsideTheInputGetsABlockToPaste(t *testing.T) {
	result := fntest.Check(t, Definition, canary, fn.CheckOptions{}, fntest.Live(application("shop", "shop", healing, "")))
	wantCodes(t, result, "yield-ignore-needed")
	if want := `.spec.http[]? | select(.name == "main") | .route[]?.weight`; strings.Count(result.Text(), want) != 1 {
		t.Errorf("want %s once in:\n%s", want, result.Text())
	}
}

func TestTheDeepestPathInGitPicksTheDeployer(t *testing.T) {
	apps, shop := &deployer{}, &deployer{}
	x := &deployers{byPath: map[string][]*deployer{"apps": {apps}, "apps/shop": {shop}}}
	for directory, want := range map[string]*deployer{"/ops/apps/shop/base": shop, "apps/shop": shop, "apps/shopping": apps, "infra": nil} {
		if got := x.ofDirectory(directory); want == nil && got != nil || want != nil && (len(got) != 1 || got[0] != want) {
			t.Errorf("%s: wrong deployer", directory)
		}
	}
}

func TestTheTableOfDefaultsParses(t *testing.T) {
	for _, defaults := range gatewayDefaults {
		for _, each := range defaults {
			if _, err := parsePath(each.field); err != nil {
				t.Errorf("%s: %v", each.field, err)
			}
		}
	}
}
