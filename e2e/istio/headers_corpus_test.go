//go:build corpus

package istio

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestCorpusKubeflowsLoginLiesBetweenOurScripts(t *testing.T) {
	const models = "\ntargets: [{kind: InferenceService}]"
	stream := edgetest.Stream(fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml"), fntest.Corpus(t, "knative/kserve-v0.20.0-sklearn.yaml"))
	stream = edgetest.Output(t, setresponseheaders.Definition, "set: {request-type: model}"+models, stream, fntest.Namespace("team"))
	stream = edgetest.Output(t, rewriteauthredirects.Definition, "allClients: true\nsignInPages: true"+models, stream, fntest.Namespace("team"))
	const signInPage = "stubs: [{host: oauth2-proxy.oauth2-proxy.svc.cluster.local, response: {status: 403, headers: {content-type: text/html}, body: Sign in}}]"
	report := lab.Test(t, stream, lab.Suite("workload: istio-system/istio-ingressgateway, "+signInPage,
		"{request: {url: 'http://sklearn-irisv2.team.example.com/'}, expect: {status: 401, headers: {request-type: model}, backend: none}}",
		"{request: {url: 'http://example.com/'}, expect: {status: 403, absentHeaders: [request-type], backend: none, reason: ext_authz_denied}}"))
	lab.MustPass(t, report)
	for _, chain := range report.Proxies[0].Chains {
		kserveOrder(t, chain.HTTPFilters, kserveAuthFilter, "envoy.filters.http.jwt_authn", "envoy.filters.http.rbac")
	}
}

func TestCorpusDeployKFsArtifactRedirectLiesBetweenTheMarkers(t *testing.T) {
	for _, version := range []string{"v0.1.2", "v0.1.5"} {
		input := fntest.Corpus(t, "deploykf/"+version+"-gateway-full.yaml")
		proxy := proxySpec{Gateway: true, Namespace: "deploykf-istio-gateway"}
		proxy.Labels = node.TextMap(fntest.Load(t, input).Select("", "Service")[0].Root(), "spec", "selector")
		output := edgetest.Output(t, rewriteauthredirects.Definition, "{}", input)
		wrapped := 0
		for _, manager := range generate(t, output, proxy).Managers {
			names := httpFilters(manager)
			if !strings.HasPrefix(names[0], "meshpatch.auth-redirects.") {
				t.Errorf("%s: our script is not first in %v", version, names)
			}
			if at := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".kfp_redirect_artifact_namespaces") }); at >= 0 {
				kserveWraps(t, manager, names[at])
				wrapped++
			}
		}
		if wrapped == 0 {
			t.Errorf("%s: no listener has the filter", version)
		}
	}
}
