//go:build corpus

package istio

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func TestCorpusKubeflowsLoginLiesBetweenOurScripts(t *testing.T) {
	const models = "\ntargets: [{kind: InferenceService}]"
	stream := edgetest.Stream(fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml"), fntest.Corpus(t, "knative/kserve-v0.20.0-sklearn.yaml"))
	stream = edgetest.Output(t, setresponseheaders.Definition, "set: {request-type: model}"+models, stream, fntest.Namespace("team"))
	stream = edgetest.Output(t, rewriteauthredirects.Definition, "allClients: true\nsignInPages: true"+models, stream, fntest.Namespace("team"))
	settings := fntest.Load(t, stream).Select("", "ConfigMap")
	mesh := settings[slices.IndexFunc(settings, func(r *manifest.Resource) bool { return r.Name() == "istio" })]
	proxy := headerProxy
	proxy.Mesh = node.Text(mesh.Root(), "data", "mesh")
	managers := istiogen.Generate(t, edgetest.Stream(stream, kserveService("oauth2-proxy.oauth2-proxy")), proxy).Managers()
	if len(managers) == 0 {
		t.Fatal("the gateway has no listener")
	}
	engine := luatest.LuaJIT(harness.Tool(t, "luajit"))
	for _, manager := range managers {
		kserveOrder(t, manager, kserveAuthFilter, "envoy.filters.http.jwt_authn", "envoy.filters.http.rbac")
		chain := kserveChain(t, manager, luatest.Reply(edgetest.SignInPage))
		for host, want := range map[string]string{"sklearn-irisv2.team.example.com": "401 model", "example.com": "403 "} {
			got := edgetest.Play(t, engine, chain, edgetest.Request(host, "/"), edgetest.OK())
			if got.Response.Get(":status")+" "+got.Response.Get("request-type") != want || got.Forwarded != nil {
				t.Errorf("%s: got %s, want %s", host, got, want)
			}
		}
	}
}

func TestCorpusDeployKFsArtifactRedirectLiesBetweenTheMarkers(t *testing.T) {
	for _, version := range []string{"v0.1.2", "v0.1.5"} {
		input := fntest.Corpus(t, "deploykf/"+version+"-gateway-full.yaml")
		proxy := istiogen.Proxy{Gateway: true, Namespace: "deploykf-istio-gateway"}
		proxy.Labels = node.TextMap(fntest.Load(t, input).Select("", "Service")[0].Root(), "spec", "selector")
		output := edgetest.Output(t, rewriteauthredirects.Definition, "{}", input)
		wrapped := 0
		for _, manager := range istiogen.Generate(t, output, proxy).Managers() {
			names := istiogen.FilterNames(manager)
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
