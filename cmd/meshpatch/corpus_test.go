//go:build corpus

package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func joined(t *testing.T, names ...string) string {
	t.Helper()
	var texts []string
	for _, name := range names {
		texts = append(texts, fntest.Corpus(t, name))
	}
	return strings.Join(texts, "\n---\n")
}

// checked returns the distinct findings as "severity code", and how many have a fix.
func checked(t *testing.T, input, flags string) (found []string, fixable int) {
	t.Helper()
	got := meshpatch(input, "check --results json "+flags)
	var results framework.Results
	if err := json.Unmarshal([]byte(got.out), &results); err != nil || got.code != results.ExitCode() {
		t.Fatalf("%v: %+v", err, got)
	}
	seen := map[string]bool{}
	for _, result := range results {
		if seen[string(result.Severity)+" "+result.Tags["code"]] = true; result.Tags["fix"] != "" {
			fixable++
		}
	}
	return slices.Sorted(maps.Keys(seen)), fixable
}

// suggested runs what check suggests.
func suggested(t *testing.T, input, checkFlags, flags string) outcome {
	t.Helper()
	config := filepath.Join(t.TempDir(), "fixes.yaml")
	must(t, os.WriteFile(config, []byte(meshpatch(input, "check --suggest "+checkFlags+" "+flags).out), 0o644))
	return meshpatch(input, "run "+flags, "-c", config)
}

func TestCorpusCheckFindsTheFiveFailuresAndItsSuggestionFixesThem(t *testing.T) {
	// The corpus holds no generated route, so KServe's sample route gets the name of its model, and a header.
	kserve := strings.NewReplacer(
		"name: kfserving-iap", "name: sklearn-iap", "    timeout:", "    headers: {response: {set: {a: b}}}\n    timeout:", "<namespace>", "team",
	).Replace(joined(t, "knative/kserve-v0.20.0-iap-virtual-service.yaml", "knative/kserve-v0.20.0-sklearn-iap-with-authz.yaml"))
	// Charmed Kubeflow's leftover: the install in kubeflow, with the default validator of the one in kubeflow-dev.
	validator := func(stream string) string {
		documents := strings.Split(stream, "\n---\n")
		return documents[slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "\n  name: istiod-default-validator\n") })]
	}
	current := joined(t, "istio/istio-1.22.8-ns-kubeflow.yaml")
	stale := strings.Replace(current, validator(current), validator(joined(t, "istio/istio-1.22.8-ns-kubeflow-dev.yaml")), 1)

	for name, c := range map[string]struct{ input, checkFlags, flags, want string }{
		"duplicate Service": {joined(t, "kubeflow/istio-1.1.6-generated.yaml", "kubeflow/istio-1.1.6-duplicate.yaml"), "", "-n istio-system", "error merge-duplicate"},
		"missing IAP":       {joined(t, "istio/istio-1.22.8.yaml", "kubeflow/gcp-v1.8.0-iap-ingress.yaml"), "", "", "error iap-annotation-set"},
		"deployKF minimal":  {joined(t, "deploykf/v0.1.2-gateway-minimal.yaml"), "--istio 1.14", "", "error lua-route-key"},
		"deployKF full":     {joined(t, "deploykf/v0.1.2-gateway-full.yaml"), "--istio 1.14", "", "error lua-route-key"},
		"KServe":            {kserve, "--istio 1.28", "", "error headers-edit-undone"},
		"Knative operator":  {joined(t, "knative/serving-v0.10.0.yaml"), "", "", "warning yield-replace-wipes"},
		"Knative today":     {joined(t, "knative/serving-core-v1.23.0.yaml"), "", "", "warning yield-drop-has-cost"},
		"stale validator":   {stale, "", "", "error istiod-webhook-misdirected"},
	} {
		t.Run(name, func(t *testing.T) {
			found, fixable := checked(t, c.input, c.checkFlags+" "+c.flags)
			if !slices.Contains(found, c.want) {
				t.Fatalf("found %q", found)
			}
			// The remedy there depends on the applier, which check cannot know.
			if name == "Knative operator" && fixable == 0 {
				return
			}
			fixed := suggested(t, c.input, c.checkFlags, c.flags)
			if fixed.code != exitDone {
				t.Fatal(fixed.err)
			}
			found, fixable = checked(t, fixed.out, c.checkFlags+" "+c.flags)
			if fixable > 0 || slices.Contains(found, c.want) || strings.Contains(strings.Join(found, ","), "error ") {
				t.Errorf("after the fix: %q", found)
			}
		})
	}
}

func TestCorpusCheckRaisesNoFalseAlarm(t *testing.T) {
	healthy := map[string]string{"kubeflow/kubeflow-v1.10.2-example.yaml": ""}
	for _, name := range fntest.CorpusFiles(t, "istio/*.yaml") {
		healthy[name] = ""
	}
	for _, name := range fntest.CorpusFiles(t, "deploykf/v0.1.5-*.yaml") {
		healthy[name] = "--istio 1.17"
	}
	for name, flags := range healthy {
		var want []string
		// Kubeflow declares a caBundle and webhook rules that cert-manager and Knative write.
		if strings.HasPrefix(name, "kubeflow/") {
			want = []string{"error location-retired", "warning yield-drop-has-cost", "warning yield-field-declared"}
		}
		// Both pull their images from a registry that Istio has retired.
		if name == "istio/istio-1.30.3.yaml" {
			want = []string{"error location-retired"}
		}
		if strings.HasPrefix(name, "deploykf/v0.1.5-gateway-") {
			want = []string{"info envoyfilter-has-api"}
		}
		if found, _ := checked(t, fntest.Corpus(t, name), flags); !slices.Equal(found, want) {
			t.Errorf("%s: %q", name, found)
		}
	}
}

// A suggestion may fail only beside an error that check showed without a fix.
func TestCorpusSuggestionsLeaveNothingFixable(t *testing.T) {
	for _, name := range fntest.CorpusFiles(t, "*/*.yaml") {
		for _, flags := range []string{"--istio 1.14", "--istio 1.30"} {
			input := fntest.Corpus(t, name)
			if _, fixable := checked(t, input, flags); fixable == 0 {
				continue
			}
			fixed := suggested(t, input, flags, "")
			if fixed.code == exitDone {
				if found, fixable := checked(t, fixed.out, flags); fixable > 0 {
					t.Errorf("%s %s: after the fix: %q", name, flags, found)
				}
				continue
			}
			var results framework.Results
			must(t, json.Unmarshal([]byte(meshpatch(input, "check --results json "+flags).out), &results))
			if !slices.ContainsFunc(results, func(r *framework.Result) bool { return r.Severity == framework.Error && r.Tags["fix"] == "" }) {
				t.Errorf("%s %s: %s", name, flags, fixed.err)
			}
		}
	}
}
