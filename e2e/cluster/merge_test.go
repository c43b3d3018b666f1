package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/functions/mergeduplicates"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// pick returns the resources of a stream for which wanted is true.
func pick(t *testing.T, stream string, wanted func(*manifest.Resource) bool) string {
	t.Helper()
	var picked strings.Builder
	for _, r := range fntest.Load(t, stream).All() {
		if wanted(r) {
			picked.WriteString("---\n" + node.JSON(r.Root()) + "\n")
		}
	}
	return picked.String()
}

// accept fails unless the server would create every resource, with no field unknown to it.
func accept(t *testing.T, s *apiserver.Server, stream string) {
	t.Helper()
	for _, r := range fntest.Load(t, stream).All() {
		if r.Namespace() != "" {
			s.Namespace(t, r.Namespace())
		}
	}
	s.Must(t, stream, "create", "--dry-run=server", "--validate=strict", "-f", "-")
}

func installForTest(t *testing.T, s *apiserver.Server, crds string) {
	t.Helper()
	s.Must(t, crds, "create", "-f", "-")
	t.Cleanup(func() { s.Must(t, crds, "delete", "-f", "-") })
	s.Must(t, crds, "wait", "--for", "condition=Established", "-f", "-")
}

// expectedOutputs returns the expected.yaml of each fixture of a function that changes its input, by case.
func expectedOutputs(t *testing.T, function string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(harness.Root(t), "testdata", function, "*", "expected.yaml"))
	outputs := map[string]string{}
	for _, path := range paths {
		dir := filepath.Dir(path)
		if output := fileText(t, path); output != fileText(t, filepath.Join(dir, "input.yaml")) {
			outputs[filepath.Base(dir)] = output
		}
	}
	if len(outputs) == 0 {
		t.Fatalf("no fixtures for %s", function)
	}
	return outputs
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestMergedFixturesAreAccepted(t *testing.T) {
	s := server(t)
	s.InstallIstioCRDs(t)
	isCRD := func(r *manifest.Resource) bool { return r.Kind() == "CustomResourceDefinition" }
	for name, output := range expectedOutputs(t, "merge-duplicates") {
		t.Run(name, func(t *testing.T) {
			if crds := pick(t, output, isCRD); crds != "" {
				installForTest(t, s, crds)
			}
			accept(t, s, pick(t, output, func(r *manifest.Resource) bool { return !isCRD(r) }))
		})
	}
}

func deploymentSpec(labels, spec, pod, container string) string {
	return fmt.Sprintf("{%s selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[2]s}}, spec: {%s containers: [{name: c, image: c, %s}]}}}",
		spec, labels, pod, container)
}

// variants are specs that the server accepts on their own, chosen to clash with each other.
var variants = []struct {
	apiVersion, kind string
	specs            []string
}{
	{"v1", "Service", []string{
		"{ports: [{port: 80}]}",
		"{ports: [{port: 443}], type: ClusterIP}",
		"{ports: [{name: a, port: 80}], clusterIP: None}",
		"{ports: [{name: a, port: 80, nodePort: 30080}, {name: b, port: 81}], type: NodePort}",
		"{ports: [{name: b, port: 80}, {name: c, port: 82, nodePort: 30080}], type: NodePort, externalTrafficPolicy: Cluster}",
		"{ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 53}], type: ClusterIP, ipFamilyPolicy: SingleStack}",
		"{ports: [{name: a, port: 81}], type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24], externalTrafficPolicy: Local, healthCheckNodePort: 30099}",
		"{type: ExternalName, externalName: example.com}",
		"{ports: [{name: a, port: 80}], sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}}",
		"{ports: [{name: a, port: 80}], sessionAffinity: None}",
	}},
	{"apps/v1", "Deployment", []string{
		deploymentSpec("app: a", "strategy: {type: Recreate},", "volumes: [{name: v, emptyDir: {}}],", "env: [{name: A, value: a}]"),
		deploymentSpec("app: a, v: b", "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}},", "volumes: [{name: v, configMap: {name: m}}],",
			"env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}], readinessProbe: {httpGet: {port: 80}}"),
		deploymentSpec("role: c", "", "", "env: [{name: A, valueFrom: {configMapKeyRef: {name: m, key: k}}}], readinessProbe: {exec: {command: [ok]}}"),
		deploymentSpec("app: d", "strategy: {rollingUpdate: {maxUnavailable: 0}},", "", "ports: [{name: web, containerPort: 80, hostPort: 80}]"),
		deploymentSpec("app: a", "", "initContainers: [{name: i, image: i}],", "ports: [{name: web, containerPort: 81}, {containerPort: 82, hostPort: 80}]"),
	}},
	{"networking.istio.io/v1", "DestinationRule", []string{
		"{host: a, trafficPolicy: {loadBalancer: {simple: LEAST_REQUEST}}}",
		"{host: a, trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, maglev: {}}}}}",
		"{host: a, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: user, ringHash: {}}}}}",
	}},
	{"security.istio.io/v1", "RequestAuthentication", []string{
		"{selector: {matchLabels: {app: a}}, jwtRules: [{issuer: a}]}",
		"{targetRefs: [{kind: Service, name: a}], jwtRules: [{issuer: b}]}",
	}},
}

// unsettled matches the clashes among the variants where no two values compete, so that there is nothing to choose.
var unsettled = regexp.MustCompile(`merge-result-invalid.*(has no name|clusterIP is not valid|rollingUpdate is not valid)`)

// Every pair of valid copies either is refused or merges into a resource that the server accepts.
func TestMergedPairsAreAccepted(t *testing.T) {
	s := server(t)
	s.InstallIstioCRDs(t)
	for _, v := range variants {
		t.Run(v.kind, func(t *testing.T) {
			var merged []string
			refused := 0
			for i := range len(v.specs) * len(v.specs) {
				a, b := i/len(v.specs), i%len(v.specs)
				for _, policy := range []string{"error", "first", "last"} {
					head := fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s-%d-%d}\nspec: ", v.apiVersion, v.kind, policy, a, b)
					result := fntest.Run(t, mergeduplicates.Definition, "onConflict: "+policy, head+v.specs[a]+"\n"+head+v.specs[b]+"\n")
					switch {
					case result.Err != nil:
						t.Fatal(result.Err)
					case !result.Failed():
						merged = append(merged, result.Output)
					case policy != "error":
						refused++
						if !unsettled.MatchString(result.Text()) {
							t.Errorf("onConflict=%s did not settle variants %d and %d:\n%s", policy, a, b, result.Text())
						}
					}
				}
			}
			t.Logf("%d merged, and %d refused despite onConflict", len(merged), refused)
			accept(t, s, strings.Join(merged, ""))
		})
	}
}
