package diff

import (
	"regexp"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// Every request that diff makes up keeps its answer, or changes as the function was asked to change it.
func TestEachFunctionChangesOnlyWhatItWasAsked(t *testing.T) {
	const audience = "/projects/1/global/backendServices/2"
	for command, c := range map[string]struct{ input, requests, changes string }{
		"set-response-headers gateways=all set.x-frame-options=DENY":                                 {"deny-policy-deleted", "", `^header x-frame-options: was .*, is "DENY"$`},
		"set-request-headers gateways=all remove=x-user":                                             {"ef-upstream-header", "x-user: ", `^header x-user to .*, is none$`},
		"rewrite-auth-redirects":                                                                     {"custom-fail-open", "authorization: .* redirects", `^status: was 302 .*, is 401 `},
		"replace-envoy-filters accept=cors-order":                                                    {"ef-upstream-header", "", ""},
		"enable-iap ports=80,443 generate=true neg=true audience=" + audience + "," + audience + "0": {"custom-fail-open", "", `, is 40[13] |^backend: .*, is none$`},
	} {
		t.Run(strings.Fields(command)[0], func(t *testing.T) {
			t.Parallel()
			before := read(t, "testdata", c.input, "before.yaml")
			if !strings.HasPrefix(command, "enable-iap") {
				command += " version=1.31"
			}
			after := harness.Command{Stdin: before}.Must(t, harness.Binary(t), strings.Fields("run "+command)...).Stdout
			report := lab.Diff(t, before, after)
			if len(report.Cases) == 0 || (c.changes == "") != (report.Access.Rows == nil) || report.Access.NotReached != nil {
				t.Errorf("%d requests give\n%s", len(report.Cases), strings.Join(rowsOf(t, report), "\n"))
			}
			for _, each := range report.Cases {
				for _, change := range each.Failures {
					if !regexp.MustCompile(c.requests).MatchString(each.Name) || !regexp.MustCompile(c.changes).MatchString(change) {
						t.Fatalf("%s: %s", each.Name, change)
					}
				}
			}
		})
	}
}
