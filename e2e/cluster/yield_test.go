package cluster

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// controllerWrite is a field that the test sets as a controller would. It does not consult the catalogue.
type controllerWrite struct {
	parent     *node.Node
	key, value string
}

func controllerWrites(r *manifest.Resource) []controllerWrite {
	bundle := `"` + base64.StdEncoding.EncodeToString([]byte("the controller's CA")) + `"`
	var writes []controllerWrite
	switch r.Kind() {
	case "Secret":
		return []controllerWrite{{r.Root(), "data", `{"ca-cert.pem":` + bundle + `}`}}
	case "ClusterRole":
		return []controllerWrite{{r.Root(), "rules", `[{"apiGroups":["serving.knative.dev"],"resources":["routes"],"verbs":["get"]}]`}}
	}
	for _, hook := range node.Items(r.Root(), "webhooks") {
		writes = append(writes, controllerWrite{node.Get(hook, "clientConfig"), "caBundle", bundle})
		switch name := node.Text(hook, "name"); {
		case strings.HasSuffix(name, "validation.istio.io"):
			writes = append(writes, controllerWrite{hook, "failurePolicy", `"Fail"`})
		case strings.HasSuffix(name, ".knative.dev"):
			writes = append(writes,
				controllerWrite{node.Get(hook, "clientConfig", "service"), "path", `"/defaulting"`},
				controllerWrite{hook, "rules",
					`[{"apiGroups":["serving.knative.dev"],"apiVersions":["v1"],"operations":["CREATE"],"resources":["routes","routes/status"],"scope":"*"}]`})
		}
	}
	return writes
}

// applyAround applies manifests, writes the controllers' fields, and runs kubectl again.
// It returns the sorted keys of the fields that are then lost, and the result of the second run.
func applyAround(t *testing.T, s *apiserver.Server, manifests string, first, second []string) ([]string, harness.Result) {
	t.Helper()
	file := []string{"-f", "-"}
	live := func() []*manifest.Resource {
		return fntest.Load(t, s.Must(t, manifests, "get", "-o", "json", "-f", "-")).All()
	}
	value := func(w controllerWrite) *node.Node {
		n, err := node.ParseJSON([]byte(w.value))
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	defer s.Must(t, manifests, "delete", "--ignore-not-found", "-f", "-")
	s.Must(t, manifests, slices.Concat(first, file)...)

	for _, r := range live() {
		for _, w := range controllerWrites(r) {
			node.Set(w.parent, w.key, value(w))
		}
		// A plain PUT, as controllers send. Without --raw, kubectl would rewrite its last-applied annotation.
		s.Must(t, node.JSON(r.Root()), "replace", "--raw", objectURL(r)+"?fieldManager=controller", "-f", "-")
	}

	result := s.Kubectl(t, manifests, slices.Concat(second, file)...)
	var lost []string
	for _, r := range live() {
		for _, w := range controllerWrites(r) {
			if !node.Equal(node.Get(w.parent, w.key), value(w)) {
				lost = append(lost, w.key)
			}
		}
	}
	slices.Sort(lost)
	return slices.Compact(lost), result
}

func objectURL(r *manifest.Resource) string {
	prefix := "/apis/" + r.Identity().APIVersion
	if r.Kind() == "Secret" {
		prefix = "/api/v1/namespaces/" + r.Namespace()
	}
	return fmt.Sprintf("%s/%ss/%s", prefix, strings.ToLower(r.Kind()), r.Name())
}

func yielded(t *testing.T, manifests string, pairs ...string) harness.Result {
	t.Helper()
	return harness.Command{Stdin: manifests}.Must(t, harness.Binary(t), append([]string{"run", "yield-controller-fields"}, pairs...)...)
}

var (
	clientSide = []string{"apply"}
	serverSide = []string{"apply", "--server-side"}
	forced     = []string{"apply", "--server-side", "--force-conflicts"}
)

// provesYield shows that a second apply harms exactly the fields atRisk, and none after the function.
func provesYield(t *testing.T, manifests string, atRisk ...string) {
	t.Helper()
	s := server(t)
	s.Namespace(t, "knative-serving")
	fixed := yielded(t, manifests, "istioFailurePolicy=fail").Stdout
	for _, apply := range [][]string{clientSide, serverSide, forced} {
		lost, second := applyAround(t, s, manifests, apply, apply)
		if slices.Equal(apply, serverSide) {
			for _, key := range atRisk {
				if !strings.Contains(second.Stderr, "conflict") || !strings.Contains(second.Stderr, "."+key) {
					t.Errorf("%v without the function: want a conflict on %s, got:\n%s", apply, key, second.Stderr)
				}
			}
		} else if !slices.Equal(lost, atRisk) {
			t.Errorf("%v without the function lost %v, want %v\n%s", apply, lost, atRisk, second.Stderr)
		}
		if lost, second = applyAround(t, s, fixed, apply, apply); len(lost) > 0 || second.ExitCode != 0 {
			t.Errorf("%v with the function lost %v\n%s", apply, lost, second.Stderr)
		}
	}
}

func yieldFixture(t *testing.T) string {
	t.Helper()
	return fileText(t, filepath.Join(harness.Root(t), "testdata", "yield-controller-fields", "kubectl", "input.yaml"))
}

func TestYieldFixture(t *testing.T) {
	provesYield(t, yieldFixture(t), "caBundle", "failurePolicy", "rules")
}

func TestYieldExample(t *testing.T) {
	provesYield(t, fileText(t, filepath.Join(harness.Root(t), "examples", "knative-webhook", "manifests", "webhook.yaml")), "caBundle", "rules")
}

func TestYieldDefaultLeavesOnlyFailurePolicy(t *testing.T) {
	s := server(t)
	s.Namespace(t, "knative-serving")
	result := yielded(t, yieldFixture(t))
	if lost, _ := applyAround(t, s, result.Stdout, clientSide, clientSide); !slices.Equal(lost, []string{"failurePolicy"}) {
		t.Errorf("lost %v", lost)
	}
	if !strings.Contains(result.Stderr, "istioFailurePolicy: fail") {
		t.Errorf("the choice was not named:\n%s", result.Stderr)
	}
}
