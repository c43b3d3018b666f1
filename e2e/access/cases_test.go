// Package access holds the functions to their promise that access stays as it was, with the lab's diff as the judge.
package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// file reads one of a case in testdata/access. The unit tests hold the functions to expected.yaml, which a refused case lacks.
func file(t *testing.T, name, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(t), "testdata", "access", name, file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}

func TestEachOutputChangesOnlyWhatWasAskedAndTheUnsafeOneDoesHarm(t *testing.T) {
	for name, c := range map[string]struct {
		asked []lab.Asked
		// harm is how the unsafe output differs from the right one, or from the input of a refused case.
		request, harm string
	}{
		"exemption-after-rewrite": {nil, "/static/v1/", "status: was 403 (ext_authz_denied), is 200"},
		"iap-beside-own-jwt":      {nil, "x-user: forged; token in x-goog-iap", `x-user to web.shop.svc.cluster.local: was none, is "forged"`},
		"iap-proxy-protocol":      {[]lab.Asked{lab.IAP}, "PROXY header for port", "backend: was none"},
		"lua-reads-metadata":      {nil, "", "status: was 403 (lua_response), is 200"},
		"redirect-in-extension":   {[]lab.Asked{lab.AuthRedirects}, "/moved", "status: was 307 (lua_response), is 401"},
		"same-labels-add-twice":   {[]lab.Asked{lab.ResponseHeaders("x-edge")}, "", `x-edge: was "yes", is ["yes" "yes"]`},
		"same-labels-elsewhere": {
			[]lab.Asked{lab.RequestHeaders("x-user").On("istio-system/istio-ingressgateway")}, "internal/istio-ingressgateway", `was "forged", is none`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			right := file(t, name, "input.yaml")
			if output := file(t, name, "expected.yaml"); output != "" {
				if report := lab.OnlyAsked(t, right, output, c.asked...); c.asked != nil && report.Access.Rows == nil {
					t.Error("no answer has changed")
				}
				right = output
			}
			changes := lab.Unasked(lab.Diff(t, right, file(t, name, "unsafe.yaml")))
			if !slices.ContainsFunc(changes, func(line string) bool { return strings.Contains(line, c.request) && strings.Contains(line, c.harm) }) {
				t.Errorf("want %q for %q, got\n%s", c.harm, c.request, strings.Join(changes, "\n"))
			}
		})
	}
}

// This input works only on an older Istio than the lab's, so diff has no right side to compare with.
func TestAScriptThatReadsIstioAuthnLetsEveryCallerIn(t *testing.T) {
	const name = "istio-authn-read"
	if lab.Errors(lab.Test(t, file(t, name, "unsafe.yaml"), file(t, name, "test.yaml"))) == nil {
		t.Error("the unsafe output passes")
	}
}
