//go:build corpus

package rewriteauthredirects

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

const models = `apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: models}
spec:
  steps:
  - kind: SetResponseHeaders
    spec: {set: {request-type: model-inference}, targets: [{kind: InferenceService}]}
  - kind: RewriteAuthRedirects
    spec: {allClients: true, signInPages: true, targets: [{kind: InferenceService}]}
`

func TestCorpusOneConfigCoversKubeflowsModels(t *testing.T) {
	texts := []string{fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml")}
	for _, name := range fntest.CorpusFiles(t, "knative/kserve-*.yaml") {
		texts = append(texts, strings.ReplaceAll(fntest.Corpus(t, name), "<namespace>", "team"))
	}
	input := edgetest.Stream(texts...)
	job, err := config.Load("models.yaml", []byte(models), fn.Catalog{Functions: []*fn.Definition{setresponseheaders.Definition, Definition}})
	if err != nil {
		t.Fatal(err)
	}
	first := fntest.RunSteps(t, job.Steps, input, fntest.Namespace("team"))
	if first.Failed() || first.Findings.Count(fn.Warning) > 0 || !strings.HasPrefix(first.Output, input) {
		t.Fatalf("want the input and then the filters, got\n%s", first.Text())
	}
	if second := fntest.RunSteps(t, job.Steps, first.Output, fntest.Namespace("team")); second.Output != first.Output {
		t.Errorf("a second run changed the output:\n%s", second.Text())
	}
	chain := edgetest.Chain(t, first.Output, luatest.Reply(edgetest.SignInPage))
	for name, want := range map[string]string{
		"my-model": "401 model-inference", "prev-my-model-predictor": "401 model-inference", "sklearn-irisv2": "401 model-inference",
		"sklearn-iap": "401 model-inference", "torch-transformer": "401 model-inference", "torch-transformer-transformer": "401 model-inference",
		"sklearn-iris": "403 ", "torch": "403 ",
	} {
		got := edgetest.Play(t, luatest.Gopher, chain, edgetest.Request(name+".team.example.com", "/v1"), edgetest.OK()).Response
		if got.Get(":status")+" "+got.Get("request-type") != want {
			t.Errorf("%s: got %v, want %s", name, got.Headers, want)
		}
	}
}

func TestCorpusDeployKFKeepsItsArtifactRedirects(t *testing.T) {
	for _, version := range []string{"v0.1.2", "v0.1.5"} {
		result := fntest.Run(t, Definition, "{}", fntest.Corpus(t, "deploykf/"+version+"-gateway-full.yaml"))
		if text := result.Text(); len(result.Findings.Problems()) > 0 || strings.Count(text, "redirects-kept") != 1 ||
			!strings.Contains(text, "kfp_redirect_artifact_namespaces count as the application's") {
			t.Errorf("%s: got\n%s", version, text)
		}
	}
}

func TestCorpusHasNoFalseAlarm(t *testing.T) {
	_, routes := edgetest.Example(t)
	for _, name := range fntest.CorpusFiles(t, "*/*.yaml") {
		// Some of Istio's own examples have a placeholder where a map belongs.
		result := fntest.Check(t, Definition, fntest.Corpus(t, name), fn.CheckOptions{}, fntest.Live(routes))
		if slices.ContainsFunc(result.Findings, func(f *fn.Finding) bool { return f.Rule != fn.Malformed }) {
			t.Errorf("%s:\n%s", name, result.Text())
		}
	}
}
