//go:build corpus

package lab

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusDeployKFAnswersTheSameWithTheDispatcher(t *testing.T) {
	for _, name := range fntest.CorpusFiles(t, "deploykf/*-gateway-*.yaml") {
		t.Run(name, func(t *testing.T) {
			release, _, _ := strings.Cut(name, "-gateway-")
			routes := []string{fntest.Corpus(t, release+"-virtualservices.yaml")}
			for document := range strings.SplitSeq(fntest.Corpus(t, release+"-pipelines.yaml"), "\n---\n") {
				if strings.Contains(document, "\nkind: VirtualService\n") {
					routes = append(routes, document)
				}
			}
			// The rendered routes name no namespace, so the Gateway has to take them from any.
			input := regexp.MustCompile(`- "[\w-]+/`).ReplaceAllString(fntest.Corpus(t, name), `- "*/`)
			routesFile := lab.File(t, "routes.yaml", edgetest.Stream(routes...))
			entries := edgetest.Output(t, targetistio.Definition, withEntries+"\nfrom: 1.17", input)
			dispatcher := edgetest.Output(t, targetistio.Definition, withDispatcher+"\nfrom: 1.17", input)
			// The scripts are rewritten and no answer is meant to show it, which diff reports as not reached.
			diff := func(after string, flags ...string) *labreport.Report {
				report := lab.Diff(t, entries, after, append(flags, "-n", "deploykf-istio-gateway", "-f", routesFile)...)
				report.Findings = slices.DeleteFunc(report.Findings, func(f labreport.Finding) bool { return f.Code == "change-not-reached" })
				return report
			}
			report := diff(dispatcher)
			lab.MustPass(t, report)
			if report.ConfigDiffs == nil {
				t.Error("the config is the same")
			}
			// Equal answers prove little unless diff's requests get past the login, and to each script.
			reached := func(what string, is func(*labreport.Case) bool) {
				if !slices.ContainsFunc(report.Cases, is) {
					t.Errorf("no request %s", what)
				}
			}
			asUser := func(c *labreport.Case, user string) bool {
				return c.Answer.Backend != nil && slices.Equal(c.Answer.Backend.Headers["kubeflow-userid"], []string{user})
			}
			reached("gets to a backend as the auth server's user", func(c *labreport.Case) bool { return asUser(c, "from-auth") })
			reached("has its forged user replaced", func(c *labreport.Case) bool {
				return strings.Contains(c.Name, "kubeflow-userid: forged") && asUser(c, "lab")
			})
			reached("gets to Dex", func(c *labreport.Case) bool { return strings.Contains(c.Name, "/dex/") && c.Answer.Backend != nil })
			if strings.Contains(input, "kfp_redirect_artifact_namespaces") {
				reached("is redirected to its artifact's namespace", func(c *labreport.Case) bool {
					return c.Answer.Reason == "lua_response" && c.Answer.Status/100 == 3
				})
			}
			// diff sends each changed request again for every line that may be its cause, so the first few have to do.
			if diff(strings.ReplaceAll(dispatcher, ":metadata()", ":headers()"), "--max-requests", "60").Access.Rows == nil {
				t.Error("a dispatcher that cannot read its flags passes too")
			}
		})
	}
}
