package lab

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// Asked reports whether a function is meant to make one change, given in diff's words, to the answer to a request.
type Asked func(c *labreport.Case, change string) bool

// OnlyAsked holds a function's output to diff. Each other change of an answer fails the test, and so does one that no request reached.
func OnlyAsked(t testing.TB, input, output string, asked ...Asked) *labreport.Report {
	t.Helper()
	return OnlyAskedBut(t, input, output, "", asked...)
}

// OnlyAskedBut is for an output with one change that the lab cannot run. It wants diff to flag that one, in words that hold unreached.
func OnlyAskedBut(t testing.TB, input, output, unreached string, asked ...Asked) *labreport.Report {
	t.Helper()
	report := Diff(t, input, output)
	for _, f := range report.Findings {
		if unreached != "" && f.Code == "change-not-reached" && strings.Contains(f.Message, unreached) {
			unreached = ""
		} else if f.Severity == "error" && f.Code != "answer-changed" {
			t.Errorf("%s: %s", f.Code, f.Message)
		}
	}
	if unreached != "" {
		t.Errorf("diff does not flag %s", unreached)
	}
	if others := Unasked(report, asked...); others != nil {
		t.Errorf("%d changes were not asked for:\n%s", len(others), strings.Join(others[:min(len(others), 5)], "\n"))
	}
	return report
}

// Unasked lists the changes of a diff that none of the functions is meant to make.
func Unasked(report *labreport.Report, asked ...Asked) (others []string) {
	for _, c := range report.Cases {
		for _, change := range c.Failures {
			if !slices.ContainsFunc(asked, func(allows Asked) bool { return allows(c, change) }) {
				others = append(others, c.Proxy+": "+c.Name+": "+change)
			}
		}
	}
	return others
}

// On limits it to one proxy.
func (a Asked) On(proxy string) Asked {
	return func(c *labreport.Case, change string) bool { return c.Proxy == proxy && a(c, change) }
}

func changesHeader(change, then string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(change, "header "+strings.ToLower(name)+then) })
}

// ResponseHeaders is what SetResponseHeaders is asked.
func ResponseHeaders(names ...string) Asked {
	return func(_ *labreport.Case, change string) bool { return changesHeader(change, ": ", names) }
}

// RequestHeaders is what SetRequestHeaders is asked.
func RequestHeaders(names ...string) Asked {
	return func(_ *labreport.Case, change string) bool { return changesHeader(change, " to ", names) }
}

var credentials = regexp.MustCompile(`[(;] ?(authorization: |(forged |expired )?token( [^i]| is|[;)]))`)

// AuthRedirects is what RewriteAuthRedirects is asked: an API client gets 401 where the auth server redirects it.
func AuthRedirects(c *labreport.Case, change string) bool {
	return credentials.MatchString(c.Name) && strings.HasPrefix(change, "status: was 302 (ext_authz_denied), is 401 ")
}

var iapToken = regexp.MustCompile(`[(;] ?token in x-goog-iap-jwt-assertion aud=/projects/\S+ iss=https://cloud.google.com/iap sub=`)

// HasIAPToken reports whether a request of diff's has one that names a user and a backend service.
func HasIAPToken(c *labreport.Case) bool { return iapToken.MatchString(c.Name) }

// IAP is what EnableIAP is asked: a request without its token reaches no backend, whichever filter refuses it.
func IAP(c *labreport.Case, _ string) bool { return !HasIAPToken(c) && c.Answer.Backend == nil }
