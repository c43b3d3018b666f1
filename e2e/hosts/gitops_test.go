package hosts

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// configSyncExec runs kustomize with the flags that Config Sync fixes, and nothing on PATH.
func configSyncExec(t *testing.T, dir string) render {
	copyProgram(t, harness.Binary(t), filepath.Join(dir, "bin", "meshpatch"))
	return func() harness.Result {
		return harness.Command{Env: []string{"PATH="}}.Run(t, harness.Tool(t, "kustomize"), "build", dir,
			"--enable-alpha-plugins", "--enable-exec", "--enable-helm", "--load-restrictor=LoadRestrictionsNone")
	}
}

// renderScript runs an example's render.sh. Stdout holds the file that it wrote.
func renderScript(source string) func(*testing.T, string) render {
	return func(t *testing.T, dir string) render {
		return func() harness.Result {
			result := shell(t, dir).Run(t, "./render.sh", source, "meshpatch.yaml")
			if result.ExitCode == 0 {
				result.Stdout = read(t, filepath.Join(dir, "rendered", "manifests.yaml"))
			}
			return result
		}
	}
}

// fluxFromCI builds the path that sync.yaml names without plugins, as Flux does.
func fluxFromCI(t *testing.T, dir string) render {
	harness.Tool(t, "kustomize")
	return func() harness.Result {
		if result := renderScript(filepath.Dir(base))(t, dir)(); result.ExitCode != 0 {
			return result
		}
		path := field(t, read(t, filepath.Join(dir, "sync.yaml")), "Kustomization", "spec", "path")
		return kustomize(t, filepath.Join(dir, "..", "..", path))()
	}
}

// configSyncFaults returns the codes of the rules of Config Sync that a function's output could break.
// It is a model of those rules: nomos is not run.
func configSyncFaults(t *testing.T, stream string) []string {
	var codes []string
	fault := func(code string, broken bool) {
		if broken {
			codes = append(codes, code)
		}
	}
	seen := map[string]bool{}
	for _, r := range parse(t, stream) {
		group, _ := filepath.Split(r.GetApiVersion())
		identity := strings.Join([]string{group, r.GetKind(), r.GetNamespace(), r.GetName()}, " ")
		fault("KNV1029", seen[identity])
		seen[identity] = true
		fault("KNV1031", r.GetName() == "")
		fault("KNV1050", group == "extensions/")
		fault("KNV1052", r.GetNamespace() != "" && openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: r.GetApiVersion(), Kind: r.GetKind()}))
		fault("KNV1045", !r.Field("status").IsNilOrEmpty())
		must(t, r.Field("metadata").Value.VisitFields(func(field *yaml.MapNode) error {
			key := yaml.GetValue(field.Key)
			fault("KNV1045", serverField.MatchString(key) && !field.IsNilOrEmpty())
			if key != "annotations" && key != "labels" {
				return nil
			}
			return field.Value.VisitFields(func(entry *yaml.MapNode) error {
				fault("KNV1010", reservedKey.MatchString(yaml.GetValue(entry.Key)))
				fault("KNV1054", entry.Value.YNode().Style == 0 && yaml.IsYaml1_1NonString(entry.Value.YNode()))
				return nil
			})
		}))
	}
	return codes
}

var (
	serverField = regexp.MustCompile(`^(uid|resourceVersion|generation|selfLink|ownerReferences|creationTimestamp|deletion.*)$`)
	reservedKey = regexp.MustCompile(`^(configmanagement|configsync)\.gke\.io/`)
)

// everyFunction makes each function edit or generate something in renderEverything's manifests.
const everyFunction = `
metadata: {name: every-function}
spec:
  steps:
    - {kind: MergeDuplicates}
    - {kind: RetargetIstiod, spec: {istiod: {namespace: mesh}}}
    - {kind: EnableIAP, spec: {ports: [http2], generate: true, audience: /projects/1/global/backendServices/2}}
    - {kind: SetResponseHeaders, spec: {hosts: [portal.example.com], set: {x-cached: "on"}}}
    - {kind: RewriteAuthRedirects, spec: {hosts: [portal.example.com]}}
    - {kind: TargetIstio}
    - {kind: YieldControllerFields, spec: {applier: configsync}}
`

const validator = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-istio-system
  labels: {app: istiod, istio: istiod, istio.io/rev: default}
webhooks:
  - name: rev.validation.istio.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig:
      service: {name: istiod, namespace: istio-system, path: /validate}
`

// renderEverything returns what the RootSync would read after every function has run.
func renderEverything(t *testing.T) string {
	dir := example(t, "configsync")
	useConfig(t, dir, everyFunction)
	source := filepath.Join(dir, "..", "demo", "manifests")
	write(t, filepath.Join(source, "again.yaml"), read(t, filepath.Join(source, "gateway.yaml")))
	write(t, filepath.Join(source, "validator.yaml"), validator)
	succeeded(t, renderScript(source)(t, dir)())

	synced := field(t, read(t, filepath.Join(dir, "rootsync.yaml")), "RootSync", "spec", "git", "dir")
	output := read(t, filepath.Join(dir, "..", "..", synced, "manifests.yaml"))
	contains(t, output, "kind: BackendConfig", "kind: RequestAuthentication", "SetResponseHeaders/", "RewriteAuthRedirects/", "namespace: mesh")
	return output
}

func TestOutputPassesConfigSyncRules(t *testing.T) {
	const bad = `kind: A
metadata:
  uid: x
  annotations:
    configsync.gke.io/x: on
---
{kind: A, metadata: {}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: a}}
---
{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}
`
	const faults = "KNV1031 KNV1045 KNV1010 KNV1054 KNV1029 KNV1031 KNV1052 KNV1050"
	if got := strings.Join(configSyncFaults(t, bad), " "); got != faults {
		t.Fatalf("the model finds %s in a bad stream", got)
	}
	output := renderEverything(t)
	if codes := configSyncFaults(t, output); len(codes) > 0 {
		t.Errorf("Config Sync would report %v for:\n%s", codes, output)
	}
}

func TestOutputHasNothingForFluxToSubstitute(t *testing.T) {
	if output := renderEverything(t); strings.Contains(output, "${") {
		t.Errorf("Flux's postBuild would expand something in:\n%s", output)
	}
}
