package main

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const oldName = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: login, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: envoy.router}
    patch:
      operation: INSERT_BEFORE
      value:
        name: login
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: function envoy_on_request(handle) end
`

func TestCheckShowsTheLineAndWrapsProse(t *testing.T) {
	t.Setenv("COLUMNS", "60")
	for name, input := range map[string]string{"clean": oldName, "CRLF and BOM": "\uFEFF" + strings.ReplaceAll(oldName, "\n", "\r\n")} {
		got := meshpatch(input, "check --istio 1.22")
		if !strings.Contains(got.out, "\n    12 | subFilter: {name: envoy.router}\n") || strings.Contains(got.out, "spec.configPatches") {
			t.Errorf("%s: the line is not shown in place of the path:\n%s", name, got.out)
		}
		for line := range strings.Lines(got.out) {
			if len(line) > 61 && !strings.Contains(line, "meshpatch run") && !strings.Contains(line, "https://") {
				t.Errorf("%s: too long: %s", name, line)
			}
		}
	}
}

func TestCheckShowsNoLineOfASecret(t *testing.T) {
	secret := func(value string) string {
		return "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: b}\nstringData:\n  password: " + value + "\n"
	}
	if got := meshpatch(secret("hunter2")+secret("hunter3"), "check"); !strings.Contains(got.out, "merge-conflict") || strings.Contains(got.out, "hunter") {
		t.Error(got.out)
	}
}

func TestUnderKptNothingPrintsTwice(t *testing.T) {
	for pairs, message := range map[string]string{"function: enable-iap": "ingress gateway", "function: enable-iap, prots: a": "prots"} {
		for annotation, onStderr := range map[string]bool{"internal.config.kubernetes.io/seqindent": false, "kustomize.config.k8s.io/id": true} {
			got := meshpatch("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n"+
				"- {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {"+annotation+": compact}}}\n"+
				"functionConfig: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {"+pairs+"}}\n", "")
			if got.code == exitDone || got.out == "" || !strings.Contains(got.out, message) || strings.Contains(got.err, message) != onStderr {
				t.Errorf("%s, %s: %+v", pairs, annotation, got)
			}
		}
	}
}

// The golden files hold all that a user reads, so that a change of wording or order is seen.
func TestTheTextOfCheck(t *testing.T) {
	t.Chdir(fntest.Root(t))
	t.Setenv("COLUMNS", "")
	for name, args := range map[string]string{
		"upgrade":     "--istio 1.16-1.31 examples/shop",
		"idle-filter": "--istio 1.31 examples/idle-filter/manifests",
		"per-route":   "--istio 1.14 examples/deploykf-lua/filters.yaml",
		"auth-first":  "--istio 1.24 testdata/check/auth-first.yaml",
	} {
		fntest.Compare(t, "testdata/check/"+name+".txt", meshpatch("", "check "+args).out)
	}
}
