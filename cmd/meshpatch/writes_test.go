package main

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	fixAll     = "run target-istio version=1.24 -w"
	replaceAll = "run replace-envoy-filters version=1.31 -f . -w"
	atGateways = "run set-response-headers gateways=all name=a set.a=b version=1.24 -w"
	ownFile    = "meshpatch-response-headers-a-istio-ingressgateway-envoyfilter.yaml"
)

// onDisk returns the files below the working directory.
func onDisk(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		// git diff refreshes the index.
		if err == nil && !entry.IsDir() && filepath.ToSlash(path) != ".git/index" {
			files[filepath.ToSlash(path)] = read(t, path)
		}
		return err
	}))
	return files
}

func refused(t *testing.T, args, says string) {
	t.Helper()
	before := onDisk(t)
	got := meshpatch("", args)
	if got.code != exitFindings || !strings.Contains(got.err, says) || !strings.HasSuffix(got.err, "Nothing was written.\n") {
		t.Errorf("want %q in %+v", says, got)
	}
	if !maps.Equal(before, onDisk(t)) || strings.Contains(got.err, "hunter2") {
		t.Errorf("it wrote a file or printed a value: %+v", got)
	}
}

// written runs a command, sees that a second run would change nothing, and returns the paths that differ.
func written(t *testing.T, args string) string {
	t.Helper()
	before := onDisk(t)
	succeeds(t, args)
	succeeds(t, strings.Replace(args, " -w", " --check", 1))
	after := onDisk(t)
	both := maps.Clone(before)
	maps.Copy(both, after)
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool { return before[path] == after[path] }), " ")
}

func has(t *testing.T, path string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := read(t, path); !strings.Contains("\x00"+text+"\x00", part) {
			t.Errorf("%s lacks %q:\n%s", path, part, text)
		}
	}
}

func TestUnsafeWritesAreRefused(t *testing.T) {
	for name, test := range map[string]struct{ args, says string }{
		"template-branch":    {replaceAll, "c would "},
		"replacement-value":  {replaceAll, "app would lose what rendering fills in at spec.configPatches[0]"},
		"excluded-reader":    {fixAll + " -f . --exclude prod", "prod would no longer render"},
		"application-reader": {fixAll + " -f base", "base as prod would no longer render"},
		"excluded-file":      {fixAll + " -f . --exclude vendor", "vendor/up/f.yaml, which is excluded"},
		"sops":               {fixAll + " -f .", "SOPS could no longer decrypt it"},
	} {
		t.Run(name, func(t *testing.T) {
			if inCopyOf(t, "../../testdata/writes/"+name); strings.HasPrefix(name, "template") {
				tool(t, "helm")
			}
			refused(t, test.args, test.says)
		})
	}
}

func TestSourceStaysSource(t *testing.T) {
	// A NUL stands for either end of the file.
	for name, test := range map[string]struct {
		args, file string
		parts      []string
	}{
		"template-value": {replaceAll, "c/templates/f.yaml", []string{
			"\x00{{- if .Values.enabled }}\napiVersion: extensions.istio.io/", "  name: {{ .Release.Name }}-tok\n",
			"istio-system/{{ .Release.Name }}-tok\n", `"x-api-key", "{{ .Values.apiKey }}")` + "\n      end\n{{- end }}\n\x00",
		}},
		"template-generated": {atGateways + " -n edge -f .", "c/templates/" + ownFile, []string{
			"\x00{{- if .Values.gw }}\napiVersion:", "  namespace: {{ .Release.Namespace }}\n", "\n{{- end }}\n\x00",
		}},
		"flux-variable":    {replaceAll, "app/f.yaml", []string{"\x00apiVersion: extensions.istio.io/", `"x-api-key", "${API_KEY}")`}},
		"checksum":         {fixAll + " -f .", "c/templates/f.yaml", []string{newManager}},
		"aliased-subchart": {fixAll + " -f .", "c/charts/s/templates/f.yaml", []string{newManager}},
	} {
		t.Run(name, func(t *testing.T) {
			if inCopyOf(t, "../../testdata/writes/"+name); name != "flux-variable" {
				tool(t, "helm")
			}
			expect(t, written(t, test.args), test.file)
			has(t, test.file, test.parts...)
		})
	}
}

func TestEveryReaderIsVerified(t *testing.T) {
	const tests = "resources: [../../base]\npatches:\n- target: {kind: EnvoyFilter}\n  patch: |\n" +
		"    - {op: test, path: /spec/configPatches/0/match/listener/filterChain/filter/name, value: " + oldManager + "}\n"
	for name, test := range map[string]struct{ file, text, args string }{
		"hidden":            {".envs/prod/kustomization.yaml", tests, "."},
		"outside":           {"envs/prod/kustomization.yaml", tests, "base"},
		"of a named file":   {"envs/prod/kustomization.yaml", tests, "base/a.yaml"},
		"excluded for good": {"old/prod/kustomization.yaml", tests, "."},
		"Flux": {"clusters/a/app.yaml", "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n" +
			"spec:\n  path: ./base\n  sourceRef: {kind: GitRepository}\n" + indented("  ", tests[strings.Index(tests, "patches"):]), "base"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				".git/HEAD": "", ".meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec: {exclude: [old]}\n",
				"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": oldFilter("a"), test.file: test.text,
			})
			refused(t, upgrade+" -w -f "+test.args, "would no longer render")
		})
	}
}

func TestAReaderThatNeverRenderedIsNamedAndDoesNotBlock(t *testing.T) {
	for _, args := range []string{".", ". --exclude staging", "base"} {
		files := twoOverlays("staging/kustomization.yaml", "resources: [../base, gone.yaml]")
		inTree(t, files)
		if got := succeeds(t, upgrade+" -w -f "+args); !strings.Contains(got.err, "staging/kustomization.yaml: warning") {
			t.Errorf("%s: %+v", args, got)
		}
		holds(t, renamed(files))
	}
}

func TestATemplateKeepsItsByteOrderMarkAndEachLineItsEnding(t *testing.T) {
	tool(t, "helm")
	for _, text := range []string{
		"\uFEFF" + strings.Replace(oldFilter("a"), "\n", "\r\n", 3),
		strings.Replace(oldFilter("a"), "keep\n", "keep\r\n", 1),
		strings.TrimSuffix(strings.ReplaceAll(oldFilter("a"), "\n", "\r\n"), "\r\n"),
	} {
		for _, files := range []map[string]string{
			{"Chart.yaml": chartFile, "templates/f.yaml": text}, {"kustomization.yaml": "resources: [f.yaml]", "f.yaml": text},
		} {
			inTree(t, files)
			succeeds(t, upgrade+" -w -f .")
			holds(t, renamed(files))
		}
	}
	first := "\uFEFF" + strings.Replace(route("a"), "v1beta1", "v1", 1)
	inTree(t, map[string]string{"Chart.yaml": chartFile, "templates/f.yaml": first})
	succeeds(t, "run target-istio version=1.16 -w -f .")
	has(t, "templates/f.yaml", "\x00\uFEFFapiVersion: networking.istio.io/v1beta1\n")
}

func TestBranchesThatTheValuesLeaveOffCount(t *testing.T) {
	tool(t, "helm")
	const second = "  - route: [{destination: {host: more}}]\n"
	const otherwise = "{{- else }}\n  - route: [{destination: {host: less}}]\n"
	on, off := "{{- if not .Values.a }}\n", "{{- if .Values.a }}\n"
	for name, test := range map[string]struct{ tail, want string }{
		"a route gets the header":      {off + second + "{{- end }}\n", header + off + second + header + "{{- end }}\n"},
		"both arms do":                 {off + second + otherwise + "{{- end }}\n", header + off + second + header + otherwise + header + "{{- end }}\n"},
		"a range without items does":   {"{{- range .Values.a }}\n" + second + "{{- end }}\n", header + "{{- range .Values.a }}\n" + second + header + "{{- end }}\n"},
		"it stays out of a condition":  {on + "    timeout: 1s\n{{- end }}\n", on + "    timeout: 1s\n{{- end }}\n" + header},
		"a field that is off is there": {off + "    headers: {request: {remove: [x]}}\n{{- end }}\n", ""},
		"a field that is on may go":    {on + "    headers:\n      request: {remove: [x]}\n{{- end }}\n", ""},
		"values may give the field":    {"{{- with .Values.a }}\n    headers: {{ toYaml . | nindent 6 }}\n{{- end }}\n", ""},
		"it cannot be tried":           {off + "    headers: {{ .Values.a.b.c }}\n{{- end }}\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{"Chart.yaml": chartFile, "templates/r.yaml": route("a") + test.tail})
			if test.want == "" {
				refused(t, setHeader+" -w -f .", "source-edit-refused")
				return
			}
			written(t, setHeader+" -w -f .")
			holds(t, map[string]string{"templates/r.yaml": route("a") + test.want})
		})
	}
}

func TestAGeneratedResourceGetsAFileOfItsOwn(t *testing.T) {
	pods := read(t, "../../testdata/writes/flux-variable/app/gw.yaml")
	const base = "resources:\n- ./gw.yaml # rendered\n"
	shared := map[string]string{
		"base/kustomization.yaml": base, "base/gw.yaml": pods,
		"prod/kustomization.yaml":    "resources: [../base]\nnamespace: prod\ncommonAnnotations: {a: b}\n",
		"staging/kustomization.yaml": "resources: [../base]\nnamespace: staging\n",
	}
	t.Run("in the base that all overlays share", func(t *testing.T) {
		inTree(t, shared)
		if got := succeeds(t, strings.Replace(atGateways, "-w", "--diff -f .", 1)); !strings.Contains(got.out, "--- /dev/null\n+++ b/base/"+ownFile) ||
			!strings.Contains(got.err, "base/"+ownFile+": info") {
			t.Errorf("%+v", got)
		}
		expect(t, written(t, atGateways+" -f ."), "base/kustomization.yaml base/"+ownFile)
		has(t, "base/kustomization.yaml", base+"- ./"+ownFile+"\n\x00")
		has(t, "base/"+ownFile, "\x00apiVersion:", "  namespace: istio-system\n")
		expect(t, written(t, atGateways+" set.c=d -f ."), "base/"+ownFile)
	})
	t.Run("in the overlay that was named", func(t *testing.T) {
		inTree(t, shared)
		expect(t, written(t, atGateways+" -f prod"), "prod/kustomization.yaml prod/"+ownFile)
	})
	t.Run("in the unit that --into names", func(t *testing.T) {
		inTree(t, map[string]string{"istio/kustomization.yaml": base, "istio/gw.yaml": pods, "own/kustomization.yaml": "resources: [r.yaml]\n", "own/r.yaml": route("a")})
		if got := meshpatch("", atGateways+" -f . --into gone"); got.code != exitUsage || !strings.Contains(got.err, "--into gone: it is no kustomization") {
			t.Errorf("%+v", got)
		}
		expect(t, written(t, atGateways+" -f . --into own"), "own/kustomization.yaml own/"+ownFile)
		expect(t, written(t, atGateways+" set.c=d -f ."), "own/"+ownFile)
	})
	t.Run("beside plain files, unless the file was named", func(t *testing.T) {
		inTree(t, map[string]string{"a/gw.yaml": pods, "b/gw.yaml": pods})
		expect(t, written(t, atGateways+" -f a"), "a/"+ownFile)
		expect(t, written(t, atGateways+" -f b/gw.yaml"), "b/gw.yaml")
	})
	t.Run("and the file goes with it", func(t *testing.T) {
		const pipeline = "{apiVersion: meshpatch.dev/v1alpha1, kind: Pipeline, metadata: {name: p}, spec: {steps: [{kind: MergeDuplicates}, " +
			"{kind: SetResponseHeaders, spec: {gateways: [all], set: {a: b}, version: '1.24'}}]}}"
		for _, files := range []map[string]string{
			{"t/kustomization.yaml": base, "t/gw.yaml": pods}, {"t/gw.yaml": pods},
			{"t/Chart.yaml": chartFile, "t/templates/gw.yaml": "{{- if true }}\n" + pods + "{{- end }}\n"},
		} {
			if files["t/Chart.yaml"] != "" {
				tool(t, "helm")
			}
			files["with"], files["without"] = pipeline, pipeline[:strings.Index(pipeline, ", {kind: Set")]+"]}}"
			inTree(t, files)
			written(t, "run -c with -w -f t")
			if len(onDisk(t)) != len(files)+1 {
				t.Fatal(onDisk(t))
			}
			if written(t, "run -c without -w -f t"); !maps.Equal(onDisk(t), files) {
				t.Error(onDisk(t))
			}
		}
	})
}

func TestFluxWouldBlankOutNewTextThatLooksLikeAVariable(t *testing.T) {
	inCopyOf(t, "../../testdata/writes/flux-variable")
	refused(t, atGateways+" set.c=${d} -f .", "would get the text ${d}, which Flux takes for a variable")
}

func TestASaveAfterTheSourceWasReadIsNotLost(t *testing.T) {
	helm := tool(t, "helm")
	files := map[string]string{
		"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter("a"),
		// The second render is the one that verifies the edit.
		"bin/helm": "#!/bin/sh\ncd \"$SAVED_IN\" && { test -e once && echo '# saved' >> c/templates/f.yaml; touch once; }\ncd \"$OLDPWD\" && exec '" + helm + "' \"$@\"\n",
	}
	inTree(t, files)
	here, err := os.Getwd()
	must(t, err)
	must(t, os.Chmod("bin/helm", 0o755))
	t.Setenv("SAVED_IN", here)
	t.Setenv("PATH", filepath.Join(here, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	if got := meshpatch("", upgrade+" -w -f c"); got.code != exitUsage || !strings.Contains(got.err, "something else changed it") {
		t.Errorf("%+v", got)
	}
	has(t, "c/templates/f.yaml", oldManager, "# saved\n")
}

func TestATemplateGainsTheSameLineTwice(t *testing.T) {
	tool(t, "helm")
	script := "function envoy_on_response(handle)\n"
	for _, name := range []string{"a", "b", "c"} {
		script += "  local function " + name + "()\n    if handle then\n      handle:logWarn('" + name + "')\n    end\n  end\n\n"
	}
	script = "\n" + strings.Repeat(" ", 16) + strings.ReplaceAll(script+"end", "\n", "\n"+strings.Repeat(" ", 16))
	text := filterHead("a") + `  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch:
        operation: INSERT_FIRST
        value:
          name: script
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
            defaultSourceCode:
              inlineString: |` + strings.ReplaceAll(script, strings.Repeat(" ", 16)+"\n", "\n") + "\n"
	inTree(t, map[string]string{"Chart.yaml": chartFile, "templates/f.yaml": text})
	succeeds(t, "run target-istio version=1.14 -w -f .")
	has(t, "templates/f.yaml", "inline_code: |")
	holds(t, map[string]string{"templates/f.yaml": meshpatch(text, "run target-istio version=1.14").out})
}

func TestTheAmbientChartIsPinnedBelowItsSubchart(t *testing.T) {
	inTree(t, map[string]string{"helmfile.yaml": `repositories:
- {name: istio, url: https://blob.istio.io/istio-release/charts}
releases:
- name: mesh
  namespace: istio-system
  chart: istio/ambient
  version: 1.30.2
`})
	succeeds(t, "run upgrade-istio version=1.31.0 -w -f .")
	has(t, "helmfile.yaml", "- istiod:\n")
}

func TestADefaultHubHasAFixOnlyAtTheInstalledVersion(t *testing.T) {
	const operator = "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh}\nspec: {profile: default"
	for rest, hasFix := range map[string]bool{"}": false, ", tag: 1.29.2}": false, ", tag: 1.30.2}": true} {
		found, fixes := meshpatch(operator+rest, "check --istio 1.30").out, meshpatch(operator+rest, "check --istio 1.30 --suggest").out
		if !strings.Contains(found, "location-retired") || strings.Contains(fixes, "UpgradeIstio") != hasFix {
			t.Errorf("%s: %s%s", rest, found, fixes)
		}
	}
}
