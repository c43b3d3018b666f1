package main

import (
	"strings"
	"testing"
)

func TestAGeneratedResourceIsReportedOnceInTheFileThatGetsIt(t *testing.T) {
	const generate = "run enable-iap ports=http2 generate=true neg=true -w -f ."
	service := gateway + "  - {name: status-port, port: 15021}\n"
	inTree(t, twoOverlays("base/a.yaml", service, "prod/kustomization.yaml", "resources: [../base]\n", "staging/kustomization.yaml", "resources: [../base]\n"))
	got := succeeds(t, generate).err
	if strings.Count(got, "[generated-added]") != 1 || !strings.Contains(got, "base/iap-backendconfig.yaml: info: BackendConfig") ||
		!strings.Contains(got, "[generated-added]\n    In: prod, staging\n") || !strings.Contains(read(t, "base/iap-backendconfig.yaml"), "kind: BackendConfig") {
		t.Error(got)
	}
	// No template is written for a stream that Helm printed.
	piped := meshpatch("---\n# Source: c/templates/a.yaml\n"+service, strings.TrimSuffix(generate, " -w -f ."))
	if !strings.Contains(piped.err, "<stdin>: info: BackendConfig") {
		t.Errorf("%+v", piped)
	}
}

func TestABrokenBaseIsOneFinding(t *testing.T) {
	inTree(t, twoOverlays("base/kustomization.yaml", "resources: [a.yaml, gone.yaml]\n", "base/a.yaml", route("shop"),
		"other/kustomization.yaml", "resources: [lost.yaml]\n"))
	expect(t, places(t, "", "--only source-unrendered ."), "source-unrendered other/kustomization.yaml: other", "source-unrendered prod/kustomization.yaml: prod,staging")
	got := meshpatch("", "check .").out
	if !strings.HasSuffix(got, "1 error and 0 warnings in 1 resource. 3 units could not be rendered.\n") {
		t.Error(got)
	}
}

func TestSinceOutsideGitDoesNotAskForAFetch(t *testing.T) {
	inTree(t, twoOverlays())
	got := meshpatch("", "check --since main .")
	if got.code != exitUsage || !strings.Contains(got.err, "is in no Git repository") {
		t.Errorf("%+v", got)
	}
}

func TestExplainNamesLinkedPagesFromTheRoot(t *testing.T) {
	if got := succeeds(t, "explain enable-iap").out; !strings.Contains(got, "The reference (docs/reference/iap.md)") {
		t.Error(got)
	}
}
