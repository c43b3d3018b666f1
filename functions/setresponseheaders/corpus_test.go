//go:build corpus

package setresponseheaders

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const kubeflow = "kubeflow/kubeflow-v1.10.2-example.yaml"

func TestCorpusEveryRouteGetsTheHeaderAndNothingElseChanges(t *testing.T) {
	for name, wantPrefixes := range map[string]int{kubeflow: 4, "deploykf/v0.1.5-virtualservices.yaml": 0} {
		input := fntest.Corpus(t, name)
		output := edgetest.Output(t, Definition, "set: {x-frame-options: DENY}", input)
		fntest.DecodesStrictly(t, input, output)
		routes, reached, prefixes := 0, 0, 0
		for _, r := range route.Select(fntest.Load(t, output), route.VirtualService) {
			for _, rule := range route.Rules(r) {
				routes++
				if node.Text(rule, "headers", "response", "set", "x-frame-options") == "DENY" {
					reached++
				}
				if node.Text(rule, "headers", "request", "add", "x-forwarded-prefix") != "" {
					prefixes++
				}
			}
		}
		if routes != 11 || reached != 11 || prefixes != wantPrefixes {
			t.Errorf("%s: reached %d of %d routes and kept %d x-forwarded-prefix, want 11 of 11 and %d", name, reached, routes, prefixes, wantPrefixes)
		}
		kept := strings.SplitAfter(input, "\n")
		for line := range strings.Lines(output) {
			if line == kept[0] {
				kept = kept[1:]
			} else if !slices.Contains([]string{"headers:", "response:", "set:", "x-frame-options: DENY"}, strings.TrimSpace(line)) {
				t.Fatalf("%s: got the line %q in place of %q", name, line, kept[0])
			}
		}
		if rest := strings.Join(kept, ""); rest != "" {
			t.Errorf("%s: lost %q", name, rest)
		}
	}
}

func TestCorpusHasNoFalseAlarm(t *testing.T) {
	for _, pattern := range []string{"istio/*.yaml", "kubeflow/*.yaml", "deploykf/*.yaml", "knative/*.yaml"} {
		for _, name := range fntest.CorpusFiles(t, pattern) {
			if result := fntest.Check(t, Definition, fntest.Corpus(t, name), fn.CheckOptions{}); result.Text() != "" {
				t.Errorf("%s:\n%s", name, result.Text())
			}
		}
	}
}

// No corpus file holds a generated route, so this gives KServe's sample route the name of its model, and a header.
func TestCorpusCheckFindsARouteThatKServeWouldOverwrite(t *testing.T) {
	route := strings.NewReplacer("name: kfserving-iap", "name: sklearn-iap", "    timeout:", "    headers: {response: {set: {a: b}}}\n    timeout:").
		Replace(fntest.Corpus(t, "knative/kserve-v0.20.0-iap-virtual-service.yaml"))
	models := strings.ReplaceAll(edgetest.Stream(route, fntest.Corpus(t, "knative/kserve-v0.20.0-sklearn-iap-with-authz.yaml")), "<namespace>", "team")
	for _, input := range []string{models, edgetest.Stream(fntest.Corpus(t, kubeflow), models)} {
		result := fntest.Check(t, Definition, input, fn.CheckOptions{})
		if len(result.Findings) != 1 || result.Findings[0].Fix == nil {
			t.Fatalf("got\n%s", result.Text())
		}
		fixed := fntest.RunSteps(t, []fn.Step{*result.Findings[0].Fix}, input)
		if again := fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}); fixed.Failed() || again.Text() != "" {
			t.Errorf("after the fix:\n%s%s", fixed.Text(), again.Text())
		}
	}
}
