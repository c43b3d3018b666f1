//go:build corpus

package lab

import (
	"fmt"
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
	const (
		forged   = "headers: {kubeflow-userid: admin@example.com}"
		signedIn = "stubs: [{host: oauth2-proxy.deploykf-auth.svc.cluster.local, response: {headers: {x-auth-request-email: ada@example.com}}}]"
	)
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
			// Only the later release verifies the login's token.
			token := "null"
			if issuer := regexp.MustCompile(`issuer: "?([^"\s]+)`).FindStringSubmatch(input); issuer != nil {
				token = "{claims: {iss: '" + issuer[1] + "', aud: oauth2-proxy, email: ada@example.com}}"
			}
			host := "http://deploykf.example.com:8080"
			if strings.Contains(input, "protocol: HTTPS") {
				host = "https://deploykf.example.com:8443"
			}
			var cases []string
			for _, path := range []string{"/", "/dex/", "/pipeline/artifacts/minio/b/artifacts/team/x?namespace=team", "/pipeline/artifacts/minio/b/artifacts/team/x?namespace=mine"} {
				request := fmt.Sprintf("request: {url: '%s', %s, jwt: %s, proxyProtocol: %t}", host+path, forged, token, strings.Contains(input, "proxy_protocol"))
				cases = append(cases, "{"+request+", "+signedIn+"}", "{"+request+"}")
			}
			flags := []string{
				"-n", "deploykf-istio-gateway", "-f", lab.File(t, "routes.yaml", edgetest.Stream(routes...)), "-t", lab.File(t, "t.yaml", lab.Suite("", cases...)),
			}
			entries := edgetest.Output(t, targetistio.Definition, withEntries+"\nfrom: 1.17", input)
			dispatcher := edgetest.Output(t, targetistio.Definition, withDispatcher+"\nfrom: 1.17", input)
			// The scripts are rewritten and no answer is meant to show it, which diff reports as not reached.
			diff := func(after string) *labreport.Report {
				report := lab.Diff(t, entries, after, flags...)
				report.Findings = slices.DeleteFunc(report.Findings, func(f labreport.Finding) bool { return f.Code == "change-not-reached" })
				return report
			}
			report := diff(dispatcher)
			lab.MustPass(t, report)
			asAda := func(c *labreport.Case) bool {
				return c.Answer.Backend != nil && slices.Equal(c.Answer.Backend.Headers["kubeflow-userid"], []string{"ada@example.com"})
			}
			if report.ConfigDiffs == nil || !slices.ContainsFunc(report.Cases, asAda) {
				t.Errorf("%d resources differ, and no request reaches a backend as the user", len(report.ConfigDiffs))
			}
			if lab.Errors(diff(strings.ReplaceAll(dispatcher, ":metadata()", ":headers()"))) == nil {
				t.Error("a dispatcher that cannot read its flags passes too")
			}
		})
	}
}
