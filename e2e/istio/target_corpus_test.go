//go:build corpus

package istio

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// deployKFMinor is the Istio that both releases ship.
const deployKFMinor = 17

func targetCorpus(t *testing.T) []targetInput {
	t.Helper()
	var inputs []targetInput
	for _, name := range slices.Concat(fntest.CorpusFiles(t, "envoyfilters/*.yaml"), fntest.CorpusFiles(t, "deploykf/*-gateway-*.yaml")) {
		inputs = append(inputs, targetInput{name: filepath.Base(name), stream: fntest.Corpus(t, name)})
	}
	return inputs
}

func TestCorpusTargetOutputsParseStrictly(t *testing.T) { requireStrictOutputs(t, targetCorpus(t)) }

func TestCorpusTargetOutputsAreAppliedByIstio(t *testing.T) {
	requireAppliedOutputs(t, targetCorpus(t))
}

func TestCorpusWildOutputsLoadOnEnvoy(t *testing.T) {
	var inputs []targetInput
	for _, name := range fntest.CorpusFiles(t, "wild/*/*.yaml") {
		inputs = append(inputs, targetInput{name: name, stream: fntest.Corpus(t, name)})
	}
	outputs := targetOutputs(t, inputs, targetNewest)
	for _, in := range inputs {
		if outputs[in.name] == in.stream {
			delete(outputs, in.name)
		}
	}
	judgeOutputs(t, inputs, outputs)
}

// deployKFRoutes gives the routes that the other charts put on a gateway.
func deployKFRoutes(t *testing.T, gateway string) string {
	t.Helper()
	release, _, _ := strings.Cut(gateway, "-gateway-")
	documents := []string{fntest.Corpus(t, release+"-virtualservices.yaml")}
	for document := range strings.SplitSeq(fntest.Corpus(t, release+"-pipelines.yaml"), "\n---\n") {
		if strings.Contains(document, "\nkind: VirtualService\n") {
			documents = append(documents, document)
		}
	}
	return edgetest.Stream(documents...)
}

func filtersOn(t *testing.T, routes map[string][]luatest.Filter, name string) []luatest.Filter {
	t.Helper()
	for place, filters := range routes {
		if strings.HasSuffix(place, "/"+name) {
			return filters
		}
	}
	t.Fatalf("the gateway has no route %s", name)
	return nil
}

func TestCorpusTargetKeepsDeployKFsLogin(t *testing.T) {
	forged := edgetest.Request("deploykf.example.com", "/pipeline/artifacts/get?source=minio&bucket=kubeflow-pipelines&key=artifacts/team-1/a")
	forged.Headers = append(forged.Headers, luatest.Header{Name: "kubeflow-userid", Value: "admin@example.com"})
	signedIn := forged
	signedIn.Headers = append(slices.Clip(forged.Headers), luatest.Header{Name: "cookie", Value: "user@example.com"})
	for _, name := range fntest.CorpusFiles(t, "deploykf/*-gateway-*.yaml") {
		// The rendered routes name no namespace, so the Gateway has to take them from any.
		anyNamespace := regexp.MustCompile(`- "[\w-]+/`).ReplaceAllString(fntest.Corpus(t, name), `- "*/`)
		in, routes := targetInput{name: filepath.Base(name), stream: anyNamespace}, deployKFRoutes(t, name)
		proxy := proxySpec{Gateway: true, Namespace: "deploykf-istio-gateway"}
		proxy.Labels = node.TextMap(fntest.Load(t, in.stream).Select("", "Service")[0].Root(), "spec", "selector")
		scripts := func(t *testing.T, stream string, minor int) (map[string][]luatest.Filter, error) {
			job := onMinor{proxy.in(t, edgetest.Stream(stream, routes)), minor}
			return scriptsByRoute(generateOn(t, job)[job], minor)
		}
		before, err := scripts(t, in.stream, deployKFMinor)
		if err != nil {
			t.Fatal(err)
		}
		exempt, guarded := filtersOn(t, before, "dex-route"), filtersOn(t, before, "ml-pipeline-ui-artifacts-route")
		if len(exempt) >= len(guarded) {
			t.Fatalf("%s: the login route has %d filters, and the artifacts route %d", in.name, len(exempt), len(guarded))
		}
		if _, err := scripts(t, in.stream, 14); err == nil {
			t.Errorf("%s: Istio 1.14 takes the unrewritten routes", in.name)
		}
		for _, minor := range []int{14, 19, lab.Minor} {
			t.Run(fmt.Sprint(in.name, " on 1.", minor), func(t *testing.T) {
				after, err := scripts(t, in.output(t, fmt.Sprint("1.", minor)), minor)
				if err == nil {
					err = firstDifference(t, before, after, forged, signedIn)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
}
