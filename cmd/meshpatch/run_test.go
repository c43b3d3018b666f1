package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
)

func TestAStreamChangesOnlyWhereAskedAndOnlyOnce(t *testing.T) {
	input := "# licence\n" + gateway + "---\n" + route("a")
	first := meshpatch(input, setHeader)
	if first.code != exitDone || first.out != input+header || !strings.HasPrefix(first.err, "<stdin>:") {
		t.Fatalf("%+v", first)
	}
	if second := meshpatch(first.out, setHeader); second != (outcome{exitDone, first.out, ""}) {
		t.Errorf("%+v", second)
	}
	if quiet := meshpatch(input, setHeader+" -q"); quiet != (outcome{exitDone, first.out, ""}) {
		t.Errorf("%+v", quiet)
	}
}

func TestAFailureGivesOneMessageNoOutputAndUntouchedFiles(t *testing.T) {
	files := map[string]string{
		"pkg/a.yaml": route("a"), "pkg/gateway.yaml": gateway, "bad.yaml": route("b") + "  - [\n",
		"late.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Pipeline\nspec:\n  steps:\n" +
			"  - {kind: SetResponseHeaders, spec: {set: {a: b}}}\n  - {kind: EnableIAP, spec: {ports: [grpc]}}\n",
		"typo.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: EnableIAP\nspec:\n  prots: [http2]\n",
	}
	inTree(t, files)
	for args, want := range map[string]outcome{
		setHeader + " -f bad.yaml":                  {code: exitUsage, err: "bad.yaml:10: invalid YAML"},
		setHeader + " -f gone.yaml":                 {code: exitUsage, err: "gone.yaml: no such file"},
		setHeader + " --max-input 100":              {code: exitUsage, err: "larger than 100 bytes"},
		setHeader + " --max-input lots":             {code: exitUsage, err: "is not a size"},
		setHeader + " --results xml":                {code: exitUsage, err: "--results must be"},
		setHeader + " --results-file no/where":      {code: exitUsage, err: "no/where: no such file"},
		setHeader + " --wrtie":                      {code: exitUsage, err: `unknown flag: --wrtie; did you mean "--write"?`},
		setHeader + " --zzz":                        {code: exitUsage, err: `unknown flag: --zzz; see "meshpatch run --help"`},
		setHeader + " --istio 1.28":                 {code: exitUsage, err: "as a field: version=VERSION"},
		setHeader + " gateway=all":                  {code: exitUsage, err: `did you mean "gateways"?`},
		setHeader + " targets.name=missing":         {code: exitFindings, err: "[target-missing]"},
		setHeader + " --results-file ./pkg/a.yaml":  {code: exitUsage, err: "would overwrite pkg/a.yaml"},
		"run -c late.yaml --results-file late.yaml": {code: exitUsage, err: "would overwrite late.yaml"},
		"run -c late.yaml -c typo.yaml":             {code: exitUsage, err: "-c takes one file"},
		"run -c -":                                  {code: exitUsage, err: "-c needs the name of a file"},
		setHeader + " --live=":                      {code: exitUsage, err: "a file name is empty"},
		setHeader + " -n Web":                       {code: exitUsage, err: `"Web" is no namespace`},
		"run enable-iapp":                           {code: exitUsage, err: `unknown function "enable-iapp"; did you mean "enable-iap"?`},
		"enable-iap":                                {code: exitUsage, err: `did you mean "run enable-iap"?`},
		"run enable-iap prots=http2":                {code: exitUsage, err: `prots: unknown key; did you mean "ports"?`},
		"run -c typo.yaml":                          {code: exitUsage, err: `typo.yaml:4: spec.prots: unknown key; did you mean "ports"?`},
		"run -c late.yaml":                          {code: exitFindings, err: "[iap-port-missing]"},
		"run enable-iap ports=http2 --strict":       {code: exitFindings, err: "[iap-backendconfig-missing]"},
	} {
		for _, mode := range []string{"", " -w", " --diff"} {
			got := meshpatch("", args+" -f pkg"+mode)
			got.err = strings.TrimSuffix(got.err, "Nothing was written.\n")
			if got.code != want.code || got.out != "" || !strings.Contains(got.err, want.err) || strings.Count(got.err, "\n") != 1 {
				t.Errorf("%s%s: %+v", args, mode, got)
			}
			holds(t, files)
		}
	}
}

func TestCheckFlagAndWrite(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": route("a"), "gateway.yaml": gateway})
	if got := meshpatch("", setHeader+" -f . --check"); got.code != exitFindings || got.out != "" || !strings.Contains(got.err, "a.yaml would change") {
		t.Errorf("%+v", got)
	}
	for _, args := range []string{" -f . -w --diff", " -f . -w --check", " -w"} {
		if got := meshpatch(route("a"), setHeader+args); got.code != exitUsage {
			t.Errorf("%s: %+v", args, got)
		}
	}
	holds(t, map[string]string{"a.yaml": route("a")})
	for _, flag := range []string{"-w", "--check"} {
		if got := meshpatch("", setHeader+" -f .", flag); got.code != exitDone || got.out != "" {
			t.Errorf("%s: %+v", flag, got)
		}
	}
	holds(t, map[string]string{"a.yaml": route("a") + header, "gateway.yaml": gateway})
}

func TestGitAppliesTheDiffToWhatWriteGives(t *testing.T) {
	files := map[string]string{
		"plain.yaml": route("a"), "sub dir/données 日本.yml": route("b"), `"quoted".yaml`: route("c"),
		"crlf.yaml": strings.ReplaceAll(route("d"), "\n", "\r\n"), "unended.yaml": strings.TrimSuffix(route("e"), "\n"),
		"bom.yaml": "\uFEFF" + route("f"), "utf16.yaml": "\xff\xfe" + strings.Join(strings.Split(route("g"), ""), "\x00") + "\x00",
	}
	inTree(t, files)
	meshpatch("", setHeader+" -f . -w")
	written := map[string]string{}
	for path := range files {
		if written[path] = read(t, path); written[path] == files[path] {
			t.Fatalf("%s was not patched", path)
		}
	}
	inTree(t, files)
	apply := exec.Command(tool(t, "git"), "apply")
	apply.Stdin = strings.NewReader(meshpatch("", setHeader+" -f . --diff").out)
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	holds(t, written)
}

func TestJSONResults(t *testing.T) {
	inTree(t, map[string]string{"a.yaml": route("a") + "    headers: [a]\n"})
	got := meshpatch("", setHeader+" -f . --results json")
	var results framework.Results
	must(t, json.Unmarshal([]byte(got.err), &results))
	if r := results[0]; len(results) != 1 || r.Severity != framework.Error || r.Tags["code"] != "field-malformed" || r.Tags["line"] != "10" ||
		r.File.Path != "a.yaml" || r.ResourceRef.Name != "a" || r.Field.Path != "spec.http[0].headers" {
		t.Error(got.err)
	}
	toFile := meshpatch("", setHeader+" -f . --results json --results-file r.out")
	if read(t, "r.out") != got.err || !strings.Contains(toFile.err, "[field-malformed]") {
		t.Errorf("%+v", toFile)
	}
	if none := meshpatch("", "run merge-duplicates -f . --results json"); none.err != "[]\n" {
		t.Errorf("%+v", none)
	}
}

func TestNamespaceFlagAndLiveFile(t *testing.T) {
	inTree(t, map[string]string{"live.yaml": route("live")})
	input := route("a") + "---\n" + strings.Replace(route("a"), "  namespace: web\n", "", 1)
	if got := meshpatch(input, "run merge-duplicates -n web --live live.yaml"); got.out != route("a") {
		t.Errorf("%+v", got)
	}
}

func TestHelpAfterAFunctionShowsItsFields(t *testing.T) {
	for args, want := range map[string]string{
		"run enable-iap --help":         "`oauthSecret`",
		"run enable-iap ports=http2 -h": "`oauthSecret`",
		"run --help":                    "--results-file",
		"run no-such-function --help":   "--results-file",
	} {
		if got := meshpatch("", args); got.code != 0 || !strings.Contains(got.out, want) {
			t.Errorf("%s: want %s in %+v", args, want, got)
		}
	}
}
