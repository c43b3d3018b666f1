package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	staleValidator = "istiod-default-validator"
	staleSymptom   = `service "istiod" not found`
	staleProbe     = "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: probe, namespace: kubeflow}\nspec: {}\n"
)

func TestStaleValidatorOfTheExample(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", "stale-webhook", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	showStaleValidator(t, read("cluster.yaml"), read("manifests/istiod.yaml"))
}

// showStaleValidator leaves the default validator of an earlier install behind, and tries each remedy.
// The current install lacks a default validator, as one that istioctl renders does.
func showStaleValidator(t *testing.T, earlier, current string) {
	t.Helper()
	leftover := pickResources(t, earlier, func(r *manifest.Resource) bool { return r.Name() == staleValidator })
	current = pickResources(t, current, func(r *manifest.Resource) bool {
		return r.Name() != staleValidator && r.Kind() != "CustomResourceDefinition"
	})

	t.Run("delete", func(t *testing.T) {
		s, dump := staleCluster(t, leftover, current)
		for _, command := range [][]string{{"check"}, {"run", "retarget-istiod"}} {
			result := harness.Command{Stdin: current}.Run(t, harness.Binary(t), append(command, "--live", dump)...)
			if text := result.Stdout + result.Stderr; result.ExitCode != 1 || !strings.Contains(text, "istiod-webhook-stale") || !strings.Contains(text, staleValidator) {
				t.Fatalf("%s: exit %d\n%s", command, result.ExitCode, text)
			}
		}
		_, advice, _ := strings.Cut(harness.Command{Stdin: current}.Run(t, harness.Binary(t), "run", "retarget-istiod", "--live", dump).Stderr, "kubectl ")
		advice, _, _ = strings.Cut(advice, "\n")
		s.Must(t, "", strings.Fields(advice)...)
		apiserver.Eventually(t, "an EnvoyFilter is admitted", func() bool { return probeEnvoyFilter(t, s).ExitCode == 0 })
		harness.Command{Stdin: current}.Must(t, harness.Binary(t), "check", "--live", dumpWebhooks(t, s))
	})

	for name, apply := range map[string][]string{"adopt client-side": {"apply"}, "adopt server-side": {"apply", "--server-side", "--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			s, dump := staleCluster(t, leftover, current)
			adopted := harness.Command{Stdin: current}.Must(t, harness.Binary(t), "run", "retarget-istiod", "adoptStale=true", "--live", dump).Stdout
			s.Must(t, adopted, append(apply, "-f", "-")...)
			// No istiod runs here, so the call still fails: but now on its way to the right Service.
			address := s.Must(t, "", "get", "service", "istiod", "-n", "kubeflow", "-o", "jsonpath={.spec.clusterIP}") + ":443"
			apiserver.Eventually(t, "the server calls the current istiod", func() bool {
				return !strings.Contains(probeEnvoyFilter(t, s).Stderr, staleSymptom) && slices.Contains(s.Refused(), address)
			})
			harness.Command{Stdin: adopted}.Must(t, harness.Binary(t), "check", "--live", dumpWebhooks(t, s))
		})
	}
}

// staleCluster sets up the outage, and returns the path of the cluster's dump.
func staleCluster(t *testing.T, leftover, current string) (*apiserver.Server, string) {
	t.Helper()
	s := server(t)
	s.InstallIstioCRDs(t)
	s.Namespace(t, "kubeflow")
	t.Cleanup(func() {
		s.Must(t, leftover+current, "delete", "--ignore-not-found", "-f", "-")
		apiserver.Eventually(t, "the webhooks are gone", func() bool { return probeEnvoyFilter(t, s).ExitCode == 0 })
	})
	s.Must(t, leftover+current, "create", "-f", "-")
	// istiod does this to every validator with its revision's label, whatever Service it calls.
	s.Must(t, "", "patch", "validatingwebhookconfiguration", staleValidator, "--field-manager", "pilot-discovery", "--type", "json",
		"-p", `[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}, {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": ""}]`)
	apiserver.Eventually(t, "an EnvoyFilter fails with "+staleSymptom, func() bool {
		return strings.Contains(probeEnvoyFilter(t, s).Stderr, staleSymptom)
	})
	return s, dumpWebhooks(t, s)
}

func probeEnvoyFilter(t *testing.T, s *apiserver.Server) harness.Result {
	t.Helper()
	return s.Kubectl(t, staleProbe, "create", "--dry-run=server", "-f", "-")
}

func dumpWebhooks(t *testing.T, s *apiserver.Server) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	dump := s.Must(t, "", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations,services,endpointslices,namespaces", "-A", "-o", "yaml")
	if err := os.WriteFile(path, []byte(dump), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pickResources(t *testing.T, stream string, wanted func(*manifest.Resource) bool) string {
	t.Helper()
	var picked strings.Builder
	for _, r := range fntest.Load(t, stream).All() {
		if !wanted(r) {
			continue
		}
		text, err := yaml.String(node.Detach(r.Root()))
		if err != nil {
			t.Fatal(err)
		}
		picked.WriteString("---\n" + text)
	}
	return picked.String()
}
