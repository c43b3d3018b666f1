package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/cli"
)

func applicationSet(spec, name, source string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n" + indented("  ", spec) +
		"  template:\n    metadata: {name: '" + name + "'}\n    spec: {destination: {namespace: '" + name + "'}, source: " + source + "}\n"
}

func TestApplicationSetsAreExpanded(t *testing.T) {
	tool(t, "helm")
	const list, directories = "{list: {elements: [{env: dev}, {env: prod}]}}", "{git: {directories: [{path: 'env/*'}, {path: env/old, exclude: true}]}}"
	values := func(dir string) string { return "{path: c, helm: {valueFiles: ['/" + dir + "/values.yaml']}}" }
	const found = "filter-name-old c/templates/f.yaml:10 "
	const both, unrendered = found + "c as dev,c as prod", "source-unrendered c/Chart.yaml: c\nsource-unrendered set.yaml: ApplicationSet all"
	for name, test := range map[string]struct{ set, want string }{
		"list":           {applicationSet("generators: ["+list+"]", "{{env}}", values("env/{{ env }}")), both},
		"directories":    {applicationSet("generators: ["+directories+"]", "{{path.basename}}", values("{{path[0]}}/{{path[1]}}")), both},
		"Go templates":   {applicationSet("goTemplate: true\ngenerators: ["+directories+"]", `{{.path.path | trimPrefix "env/"}}`, values("env/{{index .path.segments 1}}")), both},
		"files":          {applicationSet("generators: [{git: {files: [{path: 'env/**/app.json'}]}}]", "{{app.name}}", values("{{path}}")), found + "c as shop"},
		"matrix":         {applicationSet("generators: [{matrix: {generators: ["+list+", {git: {directories: [{path: 'env/{{env}}'}], values: {dir: '{{path}}'}}}]}}]", "{{env}}", values("{{values.dir}}")), both},
		"a patch":        {applicationSet("goTemplate: true\ngenerators: ["+list+"]\ntemplatePatch: 'spec: {source: {helm: {valuesObject: {name: {{.env}} }}}}'", "{{.env}}", "{path: c}"), both},
		"clusters":       {applicationSet("generators: [{clusters: {}}]", "{{name}}", values("env/{{name}}")), unrendered},
		"a selector":     {applicationSet("generators: [{list: {elements: [{env: dev}, {env: prod}]}, selector: {matchLabels: {env: prod}}}]", "{{env}}", values("env/{{env}}")), found + "c as prod"},
		"a bad template": {applicationSet("goTemplate: true\ngenerators: ["+list+"]", "{{.env | getHostByName}}", values("env/{{.env}}")), unrendered},
		"outside":        {applicationSet("generators: [{git: {directories: [{path: '../*'}]}}]", "a", "{path: '{{path}}'}"), "source-unrendered c/Chart.yaml: c"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter(`{{ required "a name" .Values.name }}`), "set.yaml": test.set, "other.yaml": route("other"),
				"env/dev/values.yaml": "name: a", "env/prod/values.yaml": "name: b", "env/old/values.yaml": "", "env/.hidden/values.yaml": "",
				"env/prod/app.json": `{"app": {"name": "shop"}}`,
			})
			expect(t, places(t, "", "--istio 1.22 --only filter-name-old,source-unrendered ."), test.want)
		})
	}
}

func fluxKustomization(name, spec string) string {
	return "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: " + name + "}\nspec: {sourceRef: {kind: GitRepository}, " + spec + "}\n"
}

// The parent patches its child, sorts after it, and deploys a directory that has the child's own below it.
func TestAFluxKustomizationOfAnotherIsOneUnit(t *testing.T) {
	inTree(t, map[string]string{
		"apps/mesh/kustomization.yaml":        "resources: [ks.yaml]",
		"apps/mesh/ks.yaml":                   fluxKustomization("filter", "path: apps/mesh/filter"),
		"apps/mesh/filter/kustomization.yaml": "resources: [f.yaml]",
		"apps/mesh/filter/f.yaml":             oldFilter("f"),
		"flux/apps.yaml": fluxKustomization("apps",
			`path: apps, patches: [{target: {kind: Kustomization}, patch: "- {op: add, path: /spec/targetNamespace, value: mesh}"}]`),
	})
	expect(t, places(t, "", "--istio 1.22 ."), "filter-name-old apps/mesh/filter/f.yaml:10 apps/mesh/filter")
	if got := meshpatch("", "check --istio 1.22 .").out; !strings.Contains(got, "EnvoyFilter mesh/f") {
		t.Error(got)
	}
}

func TestAChartIsNotJudgedByAGuessedNamespace(t *testing.T) {
	tool(t, "helm")
	const webhook = "---\napiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: istio-validator, labels: {app: istiod}}\n" +
		"webhooks: [{name: validation.istio.io, clientConfig: {service: {name: istiod, namespace: istio-system, path: /validate}}}]\n"
	const gateway = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: gw, namespace: istio-system}\n" +
		"spec: {template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{name: istio-proxy, image: 'istio/proxyv2:1.22.0', args: [proxy, router]}]}}}\n"
	released := strings.NewReplacer("istio-system", "{{ .Release.Namespace }}").Replace
	inTree(t, map[string]string{
		"c/Chart.yaml": chartFile, "c/templates/istiod.yaml": released(istiod("1.22.0")) + webhook, "gw.yaml": gateway,
		"c/templates/f.yaml": released(cleanFilter("f")) + "  workloadSelector: {labels: {istio: ingressgateway}}\n",
	})
	const only = "--only istiod-webhook-misdirected,workload-unmatched ."
	expect(t, places(t, "", only))
	expect(t, places(t, "", "-n default "+only), "istiod-webhook-misdirected c/templates/istiod.yaml:9 c")
	must(t, os.Remove("c/templates/istiod.yaml"))
	must(t, os.WriteFile("istiod.yaml", []byte(istiod("1.22.0")), 0o644))
	expect(t, places(t, "", only))
	expect(t, places(t, "", "-n default "+only), "workload-unmatched c/templates/f.yaml:17 c")
}

func TestAnIgnoreRuleGoesToTheApplicationOfTheUnit(t *testing.T) {
	files := map[string]string{}
	for _, name := range []string{"cart", "till"} {
		files[name+"/kustomization.yaml"] = "resources: [r.yaml]"
		files[name+"/r.yaml"] = fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: %[1]s},
  spec: {strategy: {canary: {trafficRouting: {istio: {virtualService: {name: %[1]s, routes: [main]}}}}}}}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: %[1]s},
  spec: {hosts: [%[1]s], http: [{name: main, route: [{destination: {host: a}, weight: 100}, {destination: {host: b}, weight: 0}]}]}}
`, name)
		files[name+".yaml"] = fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %s}\n"+
			"spec: {destination: {namespace: shop}, source: {path: %[1]s}, syncPolicy: {automated: {selfHeal: %t}}}\n", name, name == "till")
	}
	inTree(t, files)
	expect(t, places(t, "", "--only yield-ignore-needed ."), "yield-ignore-needed till/r.yaml:5 till")
	if got := meshpatch("", "check .").out; !strings.Contains(got, "Application till") || strings.Contains(got, "cart") {
		t.Error(got)
	}
}

func TestAnArgoCDPluginIsNamedOnlyWhereTheUnitHasAMesh(t *testing.T) {
	files := map[string]string{"mesh/r.yaml": cleanFilter("a"), "other/r.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}}"}
	for _, dir := range []string{"mesh", "other"} {
		files[dir+"/kustomization.yaml"] = "resources: [r.yaml]"
		files[dir+".yaml"] = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: " + dir + "}\nspec: {source: {path: " + dir + ", plugin: {name: vault}}}\n"
	}
	inTree(t, files)
	expect(t, places(t, "", "--istio 1.22 ."), "source-unrendered mesh/kustomization.yaml: mesh")
}

// The chart's helm outlasts the wait before the first update.
func TestATerminalShowsHowManyUnitsAreRendered(t *testing.T) {
	inTree(t, map[string]string{"c/Chart.yaml": chartFile, "bin/out.txt": route("a")})
	must(t, os.WriteFile("bin/helm", fmt.Appendf(nil, "#!/bin/sh\nsleep %g\ncat ../bin/out.txt\n", cli.ProgressInterval.Seconds()), 0o755))
	bin, err := filepath.Abs("bin")
	must(t, err)
	check := "PATH='" + bin + "':$PATH meshpatch check --istio 1.22 ."
	if _, after, shown := strings.Cut(onTerminal(t, check), "\rrendered 1 unit"); !shown || !strings.Contains(after, "\r\x1b[K") || !strings.Contains(after, "No problems") {
		t.Errorf("shown is %t, and then came %q", shown, after)
	}
	if out := onTerminal(t, check+" 2>&1 | cat"); strings.Contains(out, "\rrendered") || !strings.Contains(out, "No problems") {
		t.Errorf("%q", out)
	}
}

func TestAFileThatDoesNotParseStopsADirectoryThatIsNoSourceTree(t *testing.T) {
	inTree(t, map[string]string{"a/bad.yaml": "apiVersion: v1\nkind: Service\n\tmetadata: {}\n", "good.yaml": oldFilter("a"), "meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: MergeDuplicates\nmetadata: {name: a}\n"})
	for _, args := range []string{"check .", upgrade + " -f .", upgrade + " --diff -f .", upgrade + " -w -f .", "argocd"} {
		if got := meshpatch("", args); got.code != exitUsage || !strings.Contains(got.err, "a/bad.yaml:3") {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
