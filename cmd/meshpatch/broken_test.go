package main

import (
	"strings"
	"testing"
)

func TestAKustomizationThatNobodyCanBuildFailsTheGate(t *testing.T) {
	const secret, remote = "\nsecretGenerator: [{name: s, envs: [s.env]}]", "'" + noServer + "/a.yaml'"
	const red = "error source-unrendered prod/kustomization.yaml"
	for name, test := range map[string]struct{ kustomization, want string }{
		"sound":                        {"resources: [../base]" + secret, ""},
		"no YAML":                      {"resources: [../base\n", red},
		"no YAML, and nothing of ours": {"resources: [map.yaml\n", ""},
		"a misspelled base":            {"resources: [../bsae]", red},
		"an absent file of no concern": {"resources: [gone.yaml]", ""},
		"an absent file, and a secret": {"resources: [../base, gone.yaml]" + secret, red},
		"an absent file, and a remote": {"resources: [../base, gone.yaml, " + remote + "]", red},
		"a stray patch, and a secret":  {"resources: [../base]\npatches: [{path: map.yaml}]" + secret, red},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(kustomizations("base", route("a")),
				"prod/kustomization.yaml", test.kustomization, "prod/map.yaml", configMap, "clusters/prod/all.yaml", deploys("prod")))
			expect(t, errorLines(t), test.want)
		})
	}
}

func errorLines(t *testing.T, flags ...string) (lines string) {
	t.Helper()
	for line := range strings.Lines(verdicts(t, strings.Join(flags, " "))) {
		if strings.HasPrefix(line, "error") {
			lines += line
		}
	}
	return strings.TrimSpace(lines)
}

func argoApp(name, source string) string {
	return "---\n{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: " + name + "}, spec: {source: {" + source + "}}}\n"
}

func fluxApp(name, source, more string) string {
	return "---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: " + name + "}, " +
		"spec: {path: " + name + ", sourceRef: {kind: GitRepository, name: " + source + "}, " + more + "}}\n"
}

func TestADirectoryThatMovesWithoutItsDeployerFailsTheGate(t *testing.T) {
	const red = "error source-unrendered apps.yaml"
	flux, argo := fluxApp("shop", "own", ""), argoApp("shop", "repoURL: own, path: shop")
	for name, test := range map[string]struct{ apps, want string }{
		"Flux":                 {flux + fluxApp("edge", "own", ""), red},
		"its chart":            {flux + "---\n" + strings.NewReplacer("fleet", "own", ", namespace: shop", "").Replace(localRelease("values: {}")), red},
		"a chart of Argo CD's": {argo + argoApp("edge", "repoURL: own, path: edge, helm: {releaseName: a}"), red},
		"far from it":          {flux + strings.Replace(fluxApp("edge", "own", ""), "path: edge", "path: far/edge", 1), ""},
		"another source":       {flux + fluxApp("edge", "other", ""), ""},
		"nothing is left":      {flux + fluxApp("edge", "own", "") + fluxApp("moved", "own", ""), ""},
		"Argo CD":              {argo + argoApp("edge", "repoURL: own, path: edge"), red},
		"another repository":   {argo + argoApp("edge", "repoURL: other, path: edge"), ""},
		"another revision":     {argo + argoApp("edge", "repoURL: own, path: edge, targetRevision: old"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(kustomizations("shop", configMap, "moved", route("a")), "apps.yaml", test.apps))
			expect(t, errorLines(t), test.want)
		})
	}
}

func TestAKustomizationCannotListWhatFluxIgnores(t *testing.T) {
	for rules, want := range map[string]string{"all.yaml": "error source-unrendered a/kustomization.yaml", "/*\n!/a\n": ""} {
		inTree(t, with(kustomizations("a", route("a")), "apps.yaml", fluxApp("a", "own", ""), ".sourceignore", rules))
		expect(t, verdicts(t, ""), want)
	}
}

func TestFluxGeneratesAKustomizationInPlaceOfOneThatItIgnores(t *testing.T) {
	files := map[string]string{
		"a/kustomization.yaml": "resources: [listed.yaml, inner]\nnamePrefix: unused-", "a/listed.yaml": route("listed"), "a/other.yaml": route("other"),
		"a/inner/kustomization.yaml": "resources: [r.yaml]\nnamePrefix: inner-", "a/inner/r.yaml": route("r"),
		".sourceignore": "/a/kustomization.yaml\n",
	}
	for _, settings := range []string{"", "targetNamespace: shop"} {
		inTree(t, with(files, "clusters/prod/apps.yaml", fluxApp("a", "own", settings)))
		got := succeeds(t, "render .").out
		for _, name := range []string{"listed", "other", "inner-r"} {
			if strings.Count(got, "name: "+name+"\n") != 1 || strings.Contains(got, "unused-") {
				t.Errorf("%q: %s is not deployed once in\n%s", settings, name, got)
			}
		}
	}
}

func TestFluxAddsItsBuildMetadata(t *testing.T) {
	inTree(t, with(kustomizations("a", route("a")), "clusters/prod/apps.yaml", fluxApp("a", "own", "buildMetadata: [originAnnotations]")))
	if got := succeeds(t, "render ."); !strings.Contains(got.out, "config.kubernetes.io/origin") {
		t.Errorf("%+v", got)
	}
}

func TestAnotherKustomizeMakesAUnitPartial(t *testing.T) {
	inTree(t, with(kustomizations("a", route("a")), "apps.yaml", argoApp("a", "path: a, kustomize: {version: v3.5.4}")))
	expect(t, judged(t, "1.30"), "partial a: Argo CD's kustomize v3.5.4")
}

func TestAnOldFaultOfTheInstallStaysOldWhenAnotherUnitBorrowsIt(t *testing.T) {
	const istiod = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: istio, namespace: istio-system}, " +
		"spec: {url: 'https://istio-release.storage.googleapis.com/charts'}}\n---\n" +
		"{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: istiod, namespace: istio-system}, " +
		"spec: {chart: {spec: {chart: istiod, version: 1.26.2, sourceRef: {kind: HelmRepository, name: istio}}}}}\n"
	files := map[string]string{"mesh/istiod.yaml": istiod, "clusters/prod/all.yaml": deploys("mesh")}
	inTree(t, files)
	commit(t)
	become(t, with(files, "sample/kustomization.yaml", "resources: [r.yaml]", "sample/r.yaml", route("a")))
	if got := meshpatch("", "check --since HEAD ."); got.code != exitDone || !strings.Contains(got.out, "1 error") {
		t.Errorf("%+v", got)
	}
}

func TestASlipInAProvidersNameFailsTheGateWhileTheMeshConfigIsKnownInPart(t *testing.T) {
	const operator = "{apiVersion: install.istio.io/v1alpha1, kind: IstioOperator, metadata: {name: i, namespace: istio-system}, " +
		"spec: {meshConfig: {extensionProviders: [{name: oauth2-proxy, envoyExtAuthzHttp: {service: a.example.com, port: 80}}]}}}"
	for name, want := range map[string]string{
		"oauth2-proyx": "error provider-missing p.yaml", "oauth2-prxy": "error provider-missing p.yaml", "oauth2-admin": "warning provider-unlisted p.yaml",
	} {
		policy := "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: p, namespace: shop}, " +
			"spec: {action: CUSTOM, provider: {name: " + name + "}, rules: [{}]}}"
		inTree(t, map[string]string{"istio.yaml": operator, "p.yaml": policy})
		expect(t, verdicts(t, "--only provider-missing,provider-unlisted"), want)
	}
}

func TestABrokenUnitWithDeployersDoesNotPassWhatTheyDeploy(t *testing.T) {
	const both = "error filter-name-old shop/a.yaml\nerror source-unrendered apps/kustomization.yaml"
	const release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {chart: {spec: {chart: a}}}}"
	for name, test := range map[string]struct{ root, apps, want string }{
		"Flux":           {fluxApp("apps", "own", "") + fluxApp("other", "own", ""), fluxApp("shop", "own", ""), both},
		"Argo CD":        {argoApp("apps", "path: apps") + argoApp("other", "path: other"), argoApp("shop", "path: shop"), both},
		"an app by hand": {argoApp("other", "path: other"), argoApp("shop", "path: shop"), both},
		"only a release": {fluxApp("apps", "own", "") + fluxApp("other", "own", ""), release, ""},
		"a remote chart": {argoApp("apps", "path: apps") + argoApp("other", "path: other"), argoApp("shop", "chart: a"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"root.yaml": test.root, "other/a.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "shop/a.yaml": oldFilter("a"),
				"apps/kustomization.yaml": "resources: [a.yaml, absent.yaml]", "apps/a.yaml": test.apps,
			})
			expect(t, errorLines(t), test.want)
		})
	}
}

func TestASlipOnTheWayToIstioFailsTheGate(t *testing.T) {
	const unrendered, unreadable = "error source-unrendered apps/kustomization.yaml", "error source-unreadable apps/a.yaml"
	const list, broken, other = "apps/kustomization.yaml", "resources: [a.yaml, absent.yaml]", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
	root, shop := fluxApp("apps", "own", "")+fluxApp("other", "own", ""), fluxApp("shop", "own", "")
	cut := "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: shop}\nspec:\n  path: ./shop\n  sourceRef: [\n"
	for name, test := range map[string]struct {
		files []string
		want  string
	}{
		"a misspelt entry":            {[]string{list, "resources: [aa.yaml]"}, unrendered},
		"a list that does not parse":  {[]string{list, "resources: [a.yaml"}, unrendered},
		"a deployer that does not":    {[]string{"apps/a.yaml", cut}, unreadable},
		"another cluster has it too":  {[]string{list, broken, "clusters/stage/a.yaml", shop}, unrendered},
		"by way of another deployer":  {[]string{list, broken, "apps/a.yaml", fluxApp("team", "own", ""), "team/a.yaml", shop}, unrendered},
		"by way of an overlay":        {[]string{list, broken, "apps/a.yaml", fluxApp("team", "own", ""), "team/kustomization.yaml", "resources: [../shop]"}, unrendered},
		"a path in a variable":        {[]string{list, broken, "apps/a.yaml", strings.Replace(shop, "path: shop", "path: '${DIR}'", 1)}, unrendered},
		"only the install":            {[]string{list, broken, "shop/a.yaml", argoApp("mesh", "repoURL: 'https://blob.istio.io/istio-release/charts', chart: base")}, unrendered},
		"another part of a directory": {[]string{"apps/a.yaml", cleanFilter("b"), "apps/db/kustomization.yaml", broken}, "error source-unrendered apps/db/kustomization.yaml"},
		"a file beside another part":  {[]string{"apps/a.yaml", strings.Replace(cut, "path", "a", 1), "apps/b/kustomization.yaml", "resources: [../../shop]"}, unreadable},
		"no way to Istio":             {[]string{list, broken, "apps/a.yaml", fluxApp("db", "own", ""), "db/a.yaml", other, "shop/a.yaml", oldFilter("a")}, ""},
		"a sample that lacks a base":  {[]string{"sample/kustomization.yaml", "resources: [../absent]"}, ""},
		"no part is of Istio":         {[]string{"apps/a.yaml", other, "apps/db/kustomization.yaml", broken}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, with(map[string]string{
				"clusters/prod/a.yaml": root, "other/a.yaml": other, "apps/a.yaml": shop,
				"shop/kustomization.yaml": "resources: [a.yaml]", "shop/a.yaml": cleanFilter("a"),
			}, test.files...))
			got, _, _ := strings.Cut(errorLines(t), ":")
			expect(t, got, test.want)
		})
	}
}
