package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func document(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}\n", apiVersion, kind, name, namespace, spec)
}

func remoteRelease(namespace, name, chart, values string) string {
	spec := "chart: {spec: {chart: " + chart + ", version: 1.30.2, sourceRef: {kind: HelmRepository, name: istio}}}, values: {" + values + "}"
	if chart != "istiod" && chart != "gateway" {
		spec = strings.Replace(spec, "name: istio", "name: other", 1)
	}
	return document("helm.toolkit.fluxcd.io/v2", "HelmRelease", namespace, name, spec)
}

func podsAndService(name string) string {
	return document("apps/v1", "Deployment", "shop", name, "template: {metadata: {labels: {app: "+name+"}}}") +
		document("v1", "Service", "shop", name, "selector: {app: "+name+"}, ports: [{name: http, port: 80}]")
}

// partialCluster is sound. Each namespace has a remote chart, so that nothing is known to be missing from it.
func partialCluster() map[string]string {
	const operator = "tag: 1.30.2, profile: minimal, meshConfig: {extensionProviders: " +
		"[{name: sso, " + loginServer + "}]}"
	const security, networking = "security.istio.io/v1", "networking.istio.io/v1"
	return map[string]string{
		"clusters/prod/all.yaml": fluxApp("mesh", "own", "") + fluxApp("edge", "own", "") + fluxApp("shop", "own", "") + fluxApp("rules", "own", ""),
		"mesh/istio.yaml":        document("install.istio.io/v1alpha1", "IstioOperator", "istio-system", "mesh", operator),
		"edge/pods.yaml":         remoteRelease("edge", "public", "gateway", ""),
		"shop/web.yaml":          podsAndService("web"),
		"shop/login.yaml":        podsAndService("login"),
		"shop/cache.yaml":        remoteRelease("shop", "cache", "redis", "") + remoteRelease("edge", "certificates", "cert-manager", ""),
		"rules/gateway.yaml": document(networking, "Gateway", "edge", "front",
			"selector: {istio: public}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}]"),
		"rules/route.yaml": document(networking, "VirtualService", "shop", "r",
			"hosts: [a.example.com], gateways: [edge/front], http: [{route: [{destination: {host: web}}]}]"),
		"rules/policy.yaml": document(security, "AuthorizationPolicy", "shop", "p",
			"selector: {matchLabels: {app: web}}, action: CUSTOM, provider: {name: sso}, rules: [{to: [{operation: {ports: ['80']}}]}]"),
	}
}

// edited takes a path, an old text and a new one for each edit. Without an old text the new one is the file, and without either it is deleted.
func edited(files map[string]string, edits ...string) map[string]string {
	files = maps.Clone(files)
	for ; len(edits) > 0; edits = edits[3:] {
		switch path, old, text := edits[0], edits[1], edits[2]; {
		case old != "":
			files[path] = strings.ReplaceAll(files[path], old, text)
		case text != "":
			files[path] = text
		default:
			delete(files, path)
		}
	}
	return files
}

func TestSinceIsRedIfAReferenceLosesItsTargetInAPartialCluster(t *testing.T) {
	const policy, route, gateway, apps = "rules/policy.yaml", "rules/route.yaml", "rules/gateway.yaml", "clusters/prod/all.yaml"
	for name, test := range map[string]struct {
		edits []string
		lost  string
	}{
		"a comment":                       {[]string{policy, "---", "# Note.\n---"}, ""},
		"another selector":                {[]string{policy, "app: web", "app: zebra"}, policy},
		"another label of the pods":       {[]string{"shop/web.yaml", "app: web", "app: zebra"}, policy},
		"both":                            {[]string{policy, "app: web", "app: zebra", "shop/web.yaml", "app: web", "app: zebra"}, ""},
		"the policy's namespace":          {[]string{policy, "namespace: shop", "namespace: store"}, policy},
		"the pods of a remote chart":      {[]string{policy, "app: web", "app: cache-master"}, ""},
		"a variable":                      {[]string{policy, "app: web", "app: '${APP}'"}, ""},
		"pods under a new name":           {[]string{"shop/web.yaml", "web", "zebra", route, "host: web", "host: zebra"}, policy},
		"a policy outlives its pods":      {[]string{"shop/web.yaml", "", "", route, "", ""}, ""},
		"a route outlives its Service":    {[]string{"shop/web.yaml", "", ""}, route},
		"a chart takes the pods' place":   {[]string{"shop/web.yaml", "", remoteRelease("shop", "front", "app", "")}, ""},
		"a chart elsewhere does not":      {[]string{"shop/web.yaml", "", remoteRelease("other", "front", "app", "")}, route},
		"a Service out of sight":          {[]string{route, "host: web", "host: zebra"}, ""},
		"a Service put there by hand":     {[]string{route, "host: web", "host: argocd-server.argocd.svc.cluster.local"}, ""},
		"an operator takes their place":   {[]string{"shop/web.yaml", "", document("example.com/v1", "Site", "shop", "web", "")}, ""},
		"a provider, beside a new chart":  {[]string{policy, "name: sso", "name: zebra", "shop/db.yaml", "", remoteRelease("shop", "db", "db", "")}, policy},
		"another provider":                {[]string{policy, "name: sso", "name: zebra"}, policy},
		"the provider is renamed":         {[]string{"mesh/istio.yaml", "name: sso", "name: zebra"}, policy},
		"the provider's server is gone":   {[]string{"shop/login.yaml", "", ""}, policy},
		"another gateway":                 {[]string{gateway, "istio: public", "istio: zebra"}, gateway},
		"the only gateway is deleted":     {[]string{"edge/pods.yaml", "", configMap}, gateway},
		"nothing deploys the gateway":     {[]string{apps, fluxApp("edge", "own", ""), ""}, gateway},
		"the Gateway is deleted":          {[]string{gateway, "", ""}, route},
		"the pods move to another unit":   {[]string{"shop/web.yaml", "", "", "edge/web.yaml", "", podsAndService("web")}, ""},
		"the user knows better":           {[]string{policy, "app: web", "app: zebra", policy, "name: p,", "name: p, annotations: {meshpatch.dev/ignore: reference-lost},"}, ""},
		"the gateway's directory is gone": {[]string{"edge/pods.yaml", "", ""}, apps},
		"and its deployer too":            {[]string{"edge/pods.yaml", "", "", apps, fluxApp("edge", "own", ""), "", gateway, "", "", route, "", ""}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, partialCluster())
			commit(t)
			become(t, edited(partialCluster(), test.edits...))
			want := map[string]string{"": "", apps: "error source-unrendered " + apps}
			if _, has := want[test.lost]; !has {
				want[test.lost] = "error reference-lost " + test.lost
			}
			expect(t, errorLines(t, "--since HEAD"), want[test.lost])
			// Alone, the later tree proves nothing.
			expect(t, errorLines(t), "")
		})
	}
}

func TestASecondOverlayTakesNoTargetAway(t *testing.T) {
	cluster := partialCluster()
	files := with(kustomizations("base", cluster["shop/web.yaml"], "rules", cluster["rules/policy.yaml"]+cluster["rules/route.yaml"]),
		"prod/kustomization.yaml", "resources: [../base]")
	inTree(t, files)
	commit(t)
	become(t, with(files, "test/kustomization.yaml", "resources: [../base]"))
	expect(t, verdicts(t, "--since HEAD --only reference-lost"), "")
	become(t, with(files, "prod/kustomization.yaml", "resources: [../base]\nnameSuffix: -prod"))
	expect(t, verdicts(t, "--since HEAD --only reference-lost"), "warning reference-lost rules/all.yaml")
}

func TestAnotherSelectorShowsPodsThatAreOutOfSight(t *testing.T) {
	cluster := partialCluster()
	policy := strings.NewReplacer("shop", "edge", "app: web", "istio: public").Replace(cluster["rules/policy.yaml"])
	files := kustomizations("rules", cluster["rules/gateway.yaml"], "policies", policy)
	inTree(t, files)
	commit(t)
	become(t, edited(files, "policies/all.yaml", "istio: public", "istio: zebra"))
	expect(t, verdicts(t, "--since HEAD"), "warning reference-lost policies/all.yaml")
	become(t, edited(files, "policies/all.yaml", "istio: public", "istio: publc"))
	expect(t, verdicts(t, "--since HEAD"), "error policy-unattached policies/all.yaml")
	become(t, edited(files, "policies/all.yaml", "istio: public", "istio: zebra", "rules/all.yaml", "istio: public", "istio: zebra"))
	expect(t, verdicts(t, "--since HEAD"), "")
	// The same pods may have this label too.
	become(t, edited(files, "policies/all.yaml", "istio: public", "app: public"))
	expect(t, verdicts(t, "--since HEAD --only reference-lost"), "")
}

func TestSinceIsRedIfAUnitNoLongerRendersItsResourcesOfIstio(t *testing.T) {
	files := with(kustomizations("far/away/base", route("a"), "far/away/maps", configMap), "a/kustomization.yaml", "resources: [../far/away/base]",
		"b/kustomization.yaml", "resources: [../far/away/maps]")
	inTree(t, files)
	commit(t)
	become(t, edited(files, "far/away/base/all.yaml", "", "", "far/away/base/kustomization.yaml", "", "", "far/away/maps/all.yaml", "", ""))
	expect(t, errorLines(t, "--since HEAD"), "error source-unrendered a/kustomization.yaml")
}

func TestARemoteChartHidesOnlyWhatItCouldHold(t *testing.T) {
	const policy, gateway = "rules/policy.yaml", "rules/gateway.yaml"
	const unattached, unresolved = "warning policy-unattached " + policy, "warning reference-unresolved " + gateway
	const flags = "--only policy-unattached,reference-unresolved"
	broken := edited(partialCluster(), policy, "app: web", "app: zebra", gateway, "istio: public", "istio: zebra")
	set := applicationSet("generators: [{clusters: {}}]", "a", "{path: 'sites/{{metadata.labels.site}}'}")
	for name, test := range map[string]struct{ missing, want string }{
		"in the namespace":            {remoteRelease("shop", "cache", "redis", ""), unresolved},
		"in another":                  {remoteRelease("other", "cache", "redis", ""), unattached + "\n" + unresolved},
		"CRDs":                        {remoteRelease("shop", "gateway-crds", "gateway-api-crds", ""), strings.ReplaceAll(unattached+"\n"+unresolved, "warning", "error")},
		"more than CRDs":              {remoteRelease("shop", "app", "app-with-crds", ""), unresolved},
		"perhaps a gateway":           {remoteRelease("other", "in", "our-ingress", ""), unattached},
		"a path that a label decides": {"---\n" + set, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(broken, "shop/cache.yaml", test.missing))
			expect(t, verdicts(t, flags), test.want)
		})
	}
}

// wholeCluster is partialCluster without the charts that meshpatch knows nothing of.
func wholeCluster() map[string]string {
	return edited(partialCluster(), "shop/cache.yaml", "", podsAndService("frontend"), "edge/notes.yaml", "", configMap,
		"rules/front.yaml", "", document("security.istio.io/v1", "AuthorizationPolicy", "shop", "q",
			"selector: {matchLabels: {app: frontend}}, rules: [{from: [{source: {namespaces: [edge]}}]}]"))
}

// cuts are the changes that leave a reference of wholeCluster without its target. Those with isSlip prove themselves.
var cuts = []struct {
	name   string
	edits  []string
	isSlip bool
}{
	{"a Service is deleted", []string{"shop/web.yaml", "kind: Service", "kind: ConfigMap"}, false},
	{"a Service is renamed", []string{"shop/web.yaml", "Service, metadata: {name: web", "Service, metadata: {name: zebra"}, false},
	{"a Deployment is deleted", []string{"shop/cache.yaml", "", configMap}, false},
	{"a Deployment is renamed", []string{"shop/cache.yaml", "frontend", "zebra"}, false},
	{"a Gateway is deleted", []string{"rules/gateway.yaml", "", ""}, false},
	{"a Gateway is renamed", []string{"rules/gateway.yaml", "name: front", "name: zebra"}, false},
	{"a provider is deleted", []string{"mesh/istio.yaml", "extensionProviders: [{name: sso, " + loginServer + "}]", ""}, false},
	{"a provider is renamed", []string{"mesh/istio.yaml", "name: sso", "name: zebra"}, false},
	{"a provider's server is deleted", []string{"shop/login.yaml", "", ""}, false},
	{"a HelmRelease is renamed", []string{"edge/pods.yaml", "name: public", "name: zebra"}, false},
	{"a HelmRelease is deleted", []string{"edge/pods.yaml", "", ""}, false},
	{"another label", []string{"shop/web.yaml", "app: web", "app: okapi"}, false},
	{"another selector", []string{"rules/policy.yaml", "app: web", "app: llama"}, false},
	{"another gateway", []string{"rules/gateway.yaml", "istio: public", "istio: llama"}, false},
	{"another provider", []string{"rules/policy.yaml", "name: sso", "name: llama"}, false},
	{"a slip in a label", []string{"shop/cache.yaml", "app: frontend", "app: frontned"}, true},
	{"a slip in a selector", []string{"rules/front.yaml", "app: frontend", "app: fronted"}, true},
	{"a slip in a Gateway's selector", []string{"rules/gateway.yaml", "istio: public", "istio: publc"}, true},
	{"a slip in a provider", []string{"rules/policy.yaml", "name: sso", "name: so"}, true},
}

const loginServer = "envoyExtAuthzHttp: {service: login.shop.svc.cluster.local, port: 80}"

// sameVerdict checks that --since gives the errors that the full check has gained, and returns all of the latter's.
func sameVerdict(t *testing.T, before []string, change any) []string {
	t.Helper()
	after := errorsOf(t, "")
	gained := slices.Clone(after)
	for _, old := range before {
		if at := slices.Index(gained, old); at >= 0 {
			gained = slices.Delete(gained, at, at+1)
		}
	}
	if got := errorsOf(t, "--since HEAD"); !slices.Equal(got, gained) {
		t.Errorf("%v gains %q, and --since says %q", change, gained, got)
	}
	return after
}

func TestWhereNothingIsMissingTheFullCheckJudgesALostReference(t *testing.T) {
	for name, sound := range map[string]map[string]string{
		"with deployers": wholeCluster(), "without": edited(wholeCluster(), "clusters/prod/all.yaml", "", "", "apps/kustomization.yaml", "", "resources: [../edge/notes.yaml]"),
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, sound)
			commit(t)
			expect(t, errorLines(t), "")
			for _, cut := range cuts {
				become(t, edited(sound, cut.edits...))
				if isRed := len(sameVerdict(t, nil, cut.name)) > 0; !isRed && (cut.isSlip || name == "with deployers") {
					t.Errorf("%s is no error", cut.name)
				}
				if verdicts(t, "--since HEAD") == "" {
					t.Errorf("%s is not reported", cut.name)
				}
			}
			// Each step cuts a reference or mends one, beside the faults that are left.
			steps, _ := strconv.Atoi(cmp.Or(os.Getenv("MESHPATCH_SINCE_STEPS"), "16"))
			random, files, before := rand.New(rand.NewPCG(1, 2)), sound, []string(nil)
			for range steps {
				cut := cuts[random.IntN(len(cuts))]
				if path := cut.edits[0]; files[path] == sound[path] {
					files = edited(files, cut.edits...)
				} else {
					files, cut.name = with(files, path, sound[path]), "mending "+path
				}
				become(t, files)
				before = sameVerdict(t, before, cut.name)
				commit(t)
			}
		})
	}
}

func TestAWholeClusterProvesNothingOfWhatOthersMayDeploy(t *testing.T) {
	const route, policy = "rules/route.yaml", "rules/front.yaml"
	for name, edits := range map[string][]string{
		"a Service in a namespace without pods": {route, "host: web", "host: zebra.far.svc.cluster.local"},
		"an add-on of Istio's":                  {route, "host: web", "host: kiali.istio-system.svc.cluster.local"},
		"a Gateway in a namespace without pods": {route, "edge/front", "far/zebra"},
		"a Gateway of another install":          {route, "edge/front", "edge/zebra", "mesh/istio.yaml", "", configMap + "---\n"},
		"an operator's pods":                    {policy, "app: frontend", "app: zebra", "shop/db.yaml", "", document("example.com/v1", "Base", "shop", "a", "")},
		"a Service of another cluster":          {route, "host: web", "host: zebra", "edge/far.yaml", "", remoteRelease("edge", "eastwest", "gateway", "")},
		"a canary's label": {policy, "app: frontend", "role: canary", "shop/new.yaml", "", document("argoproj.io/v1alpha1", "Rollout", "shop", "new",
			"template: {metadata: {labels: {app: new}}}, strategy: {canary: {canaryMetadata: {labels: {role: canary}}}}")},
		"a plural, without deployers": {policy, "app: frontend", "app: frontends", "clusters/prod/all.yaml", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, edited(wholeCluster(), edits...))
			expect(t, errorLines(t), "")
		})
	}
}

func TestAMissingPartElsewhereMakesNoErrorOfALostReference(t *testing.T) {
	const policy = "rules/policy.yaml"
	files := edited(wholeCluster(), "clusters/prod/all.yaml", "", "", "far/kustomization.yaml", "", "{namespace: far, resources: ['http://127.0.0.1:1/a.yaml']}")
	inTree(t, files)
	commit(t)
	become(t, edited(files, policy, "app: web", "app: zebra"))
	expect(t, verdicts(t, "--since HEAD"), "warning reference-lost "+policy)
}

func TestANewRevisionOfAnotherRepositoryMayBringTheTarget(t *testing.T) {
	argo := strings.Replace(argoApp("far", "repoURL: other, path: far, targetRevision: v1"), "spec: {", "spec: {destination: {name: prod}, ", 1)
	flux := fluxApp("far", "other", "") + document("source.toolkit.fluxcd.io/v1", "GitRepository", "''", "other", "url: other, ref: {tag: v1}")
	for name, far := range map[string]string{"Argo CD": argo, "Flux": flux} {
		t.Run(name, func(t *testing.T) {
			files := with(wholeCluster(), "clusters/prod/far.yaml", far)
			inTree(t, files)
			commit(t)
			become(t, edited(files, "shop/login.yaml", "", ""))
			expect(t, errorLines(t, "--since HEAD"), "error reference-lost rules/policy.yaml")
			become(t, edited(files, "shop/login.yaml", "", "", "clusters/prod/far.yaml", ": v1}", ": v2}"))
			expect(t, errorLines(t, "--since HEAD"), "")
		})
	}
}

// Each overlay has the install, so the units that they share do not tell which namespace reaches the whole mesh.
func TestAnOverlayReadsAllThatItsOwnInstallReaches(t *testing.T) {
	install := document("install.istio.io/v1alpha1", "IstioOperator", "mesh", "mesh", "tag: 1.30.2, profile: minimal, namespace: mesh, meshConfig: {rootNamespace: mesh}")
	policy := document("security.istio.io/v1", "AuthorizationPolicy", "mesh", "p", "selector: {matchLabels: {app: frontend}}, action: DENY, rules: [{}]")
	files := with(kustomizations("base", install+policy, "apps", podsAndService("frontend")),
		"prod/kustomization.yaml", "resources: [../base]", "test/kustomization.yaml", "resources: [../base]")
	inTree(t, files)
	commit(t)
	expect(t, errorLines(t), "")
	become(t, edited(files, "base/all.yaml", "app: frontend", "app: fronted"))
	expect(t, verdicts(t, "--since HEAD"), "error policy-unattached base/all.yaml")
}

func TestAnOverlaysFilterIsHeldToThePodsThatItNoLongerSelects(t *testing.T) {
	filter := cleanFilter("a") + "  workloadSelector: {labels: {app: frontend}}\n"
	files := with(kustomizations("base", filter, "apps", podsAndService("frontend")),
		"prod/kustomization.yaml", "resources: [../base]", "test/kustomization.yaml", "resources: [../base]")
	inTree(t, files)
	commit(t)
	become(t, edited(files, "base/all.yaml", "app: frontend", "app: fronted"))
	expect(t, verdicts(t, "--since HEAD"), "warning workload-unmatched base/all.yaml")
	become(t, edited(files, "base/all.yaml", "app: frontend", "app: zebra"))
	expect(t, verdicts(t, "--since HEAD"), "warning reference-lost base/all.yaml")
}
