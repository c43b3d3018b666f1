package charts

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func helmRelease(name string, chart settings.Chart, version, values string) string {
	return fmt.Sprintf("---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: %s, namespace: istio-system}\nspec:\n"+
		"  releaseName: %[1]s\n  chart: {spec: {chart: %s, version: %s, sourceRef: {kind: HelmRepository, name: istio}}}\n  values: %s\n",
		name, chart, version, strings.TrimSpace(values))
}

// deployed returns a stream with the output of Helm and the post-renderers in the place of each HelmRelease.
func deployed(t *testing.T, stream string) string {
	t.Helper()
	module := strings.TrimSpace(harness.Command{}.Must(t, "go", "list", "-m", "-f", "{{.Dir}}", "istio.io/istio").Stdout)
	var all []*node.Node
	set := fntest.Load(t, stream)
	for _, r := range release.In(set.All()) {
		given := values.Merge(r.Layers).Get()
		dir := filepath.Join(module, "manifests", "charts", chartDirectories[settings.Chart(r.Chart)])
		var roots []*node.Node
		for _, own := range fntest.Load(t, harness.Command{Stdin: node.JSON(given)}.Must(t, harness.Tool(t, "helm"), "template", r.Name, dir,
			"--namespace", r.Namespace, "--kube-version", "1.34.0", "--set", "base.enableCRDTemplates=false", "--skip-schema-validation",
			"--set", "global.tag="+moduleVersion, "-f", "-").Stdout).All() {
			roots = append(roots, own.Root())
		}
		patched, err := build.PostRender(r, roots)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, patched...)
	}
	for _, r := range set.All() {
		if !release.IsHelmRelease(r) {
			all = append(all, r.Root())
		}
	}
	text := ""
	for _, root := range all {
		text += "---\n" + node.JSON(root) + "\n"
	}
	return text
}

func patched(t *testing.T, stream, args string) string {
	t.Helper()
	return harness.Command{Stdin: stream}.Must(t, harness.Binary(t), append([]string{"run"}, strings.Fields(args)...)...).Stdout
}

const filters = `---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: hops, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: NETWORK_FILTER
    match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          xff_num_trusted_hops: 3
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: gate, namespace: istio-system}
spec:
  workloadSelector: {labels: {istio: ingressgateway}}
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}
    patch:
      operation: INSERT_FIRST
      value:
        name: envoy.filters.http.ext_authz
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          transport_api_version: V3
          grpc_service: {envoy_grpc: {cluster_name: "outbound|9000||gate.auth.svc.cluster.local"}, timeout: 1s}
`

// Each function gives the same through the values as it does on Helm's output. MESHPATCH_DRAWS sets the number of meshes.
func TestEditedValuesArrive(t *testing.T) {
	draws, err := strconv.Atoi(os.Getenv("MESHPATCH_DRAWS"))
	if err != nil {
		draws = 6
	}
	for seed := range uint64(draws) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 25))
			pick := func(among ...string) string { return among[random.IntN(len(among))] }
			gateway := helmRelease("istio-ingressgateway", settings.Gateway, moduleVersion, pick("{}", "{annotations: {a: b}}", "{kind: DaemonSet}",
				"{service: {annotations: {cloud.google.com/neg: '{\"exposed_ports\": {\"80\": {}}}'}}}",
				"{podAnnotations: {proxy.istio.io/config: 'concurrency: 1'}}"))
			if seed%3 == 2 {
				gateway = helmRelease("ingress", settings.Ingress, moduleVersion, pick("{}", "{gateways: {istio-ingressgateway: {injectionTemplate: gateway}}}"))
			}
			declared := gateway + filters + helmRelease("istiod", settings.Istiod, moduleVersion, pick("{}", "{profile: demo}",
				"{meshConfig: {defaultConfig: {gatewayTopology: {forwardClientCertDetails: SANITIZE}}}}",
				"{meshConfig: {extensionProviders: [{name: other, envoyExtAuthzHttp: {service: other.auth.svc.cluster.local, port: 80}}]}}"))
			for args, fields := range map[string][]string{
				"enable-iap ports=http2 neg=true": {"Service metadata.annotations"},
				"replace-envoy-filters accept=auth-order": {
					"ConfigMap data.mesh", "Deployment spec.template.metadata.annotations", "DaemonSet spec.template.metadata.annotations",
				},
			} {
				before := deployed(t, declared)
				want, got := fieldsOf(t, patched(t, before, args), fields), fieldsOf(t, deployed(t, patched(t, declared, args)), fields)
				if !node.Equal(want, got) || node.Equal(want, fieldsOf(t, before, fields)) {
					t.Errorf("%s on\n%s\nwant %s\ngot  %s", args, declared, node.JSON(want), node.JSON(got))
				}
			}
		})
	}
}

// fieldsOf takes "KIND PATH" for each field. It reads the mesh config as YAML, and leaves out meshpatch's own mark.
func fieldsOf(t *testing.T, stream string, fields []string) *node.Node {
	t.Helper()
	found := node.Map()
	for _, r := range fntest.Load(t, stream).All() {
		for _, field := range fields {
			kind, path, _ := strings.Cut(field, " ")
			value := node.Get(r.Root(), strings.Split(path, ".")...)
			if kind != r.Kind() || value == nil {
				continue
			}
			if node.IsScalar(value) {
				value = parsed(t, value.Value)
			}
			node.Delete(value, "meshpatch.dev/replaces")
			node.Set(found, r.String(), value)
		}
	}
	return found
}

func TestAMovedReleaseRendersAsOneInstalledThere(t *testing.T) {
	declared := helmRelease("base", settings.Base, moduleVersion, "{}") + helmRelease("istiod", settings.Istiod, moduleVersion, "{}")
	moved := deployed(t, patched(t, declared, "retarget-istiod istiod.namespace=mesh istiod.revision=canary"))
	harness.Command{Stdin: moved}.Must(t, harness.Binary(t), "run", "retarget-istiod", "istiod.namespace=mesh", "istiod.revision=canary", "--check")
	if !strings.Contains(moved, "istiod-canary.mesh.svc:15012") {
		t.Error("proxies do not call the moved istiod")
	}
}

const shop = `---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: shop, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  servers: [{hosts: [shop.example.com], port: {name: http, number: 80, protocol: HTTP}}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: istio-system}
spec:
  hosts: [shop.example.com]
  gateways: [shop]
  http: [{route: [{destination: {host: web.shop.svc.cluster.local}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{name: http, port: 80}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: admin, namespace: istio-system}
spec:
  selector: {matchLabels: {istio: ingressgateway}}
  action: DENY
  rules: [{to: [{operation: {paths: [/admin]}}]}]
`

// The lab and the charts are those of 1.31, so both sides run on that.
func TestTheUpgradeFromTheMinorBefore(t *testing.T) {
	before := shop + helmRelease("base", settings.Base, "1.30.2", "{}") + helmRelease("istio-ingressgateway", settings.Gateway, "1.30.2", "{}") +
		helmRelease("istiod", settings.Istiod, "1.30.2", "{global: {hub: gcr.io/istio-release}, pilot: {env: {PILOT_TRACE_SAMPLING: '1'}}}")
	after := patched(t, before, "upgrade-istio version="+moduleVersion)
	if again := patched(t, after, "upgrade-istio version="+moduleVersion); again != after {
		t.Errorf("a second run gave\n%s", again)
	}
	harness.Command{Stdin: after}.Must(t, harness.Binary(t), "check", "--istio", moduleVersion)
	rendered := deployed(t, after)
	for _, want := range []string{`{"name":"PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS","value":"false"}`, `"image":"docker.io/istio/pilot:`} {
		if !strings.Contains(rendered, want) {
			t.Errorf("the charts render no %s", want)
		}
	}
	tests := lab.Suite("", `{name: open, request: {url: "http://shop.example.com/"}, expect: {status: 200, backend: web.shop.svc.cluster.local}}`,
		`{name: denied, request: {url: "http://shop.example.com/admin"}, expect: {status: 403, backend: none}}`)
	lab.MustPass(t, lab.Test(t, rendered, tests))
	lab.MustPass(t, lab.Diff(t, deployed(t, before), rendered))
}

func parsed(t *testing.T, text string) *node.Node {
	t.Helper()
	root, err := manifest.ParseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return root
}
