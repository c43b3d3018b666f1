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
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	meshinstall "meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/testing/installtest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// moduleVersion is that of the charts in the istio.io/istio module.
const moduleVersion = "1.31.0"

// drawn holds, for each chart, groups of values. A release takes at most one of each group.
var drawn = map[settings.Chart][][]string{
	settings.Base: {
		{"defaultRevision: canary", "defaultRevision: ''"},
		{"global: {istioNamespace: mesh}", "global: {resourceScope: namespace}"},
		{"base: {validationFailurePolicy: Fail}", "base: {validationCABundle: YWJj}", "base: {validationURL: 'https://istiod.example.com/validate'}"},
	},
	settings.Istiod: {
		{"revision: canary", "revision: default", "revision: 1-31-0", "_internal_defaults_do_not_set: {revision: wrapped}"},
		{"revisionTags: [default]", "revisionTags: [stable, default]", "revisionTags: [stable]"},
		{"profile: ambient", "profile: demo", "global: {profile: preview}", "compatibilityVersion: '1.29'", "platform: gke"},
		{"global: {istioNamespace: mesh}", "meshConfig: {rootNamespace: config}", "global: {configValidation: false}"},
		{"global: {proxy: {clusterDomain: corp.local}}", "global: {meshID: one, variant: debug}", "extraContainerArgs: [--domain=arg.local]"},
		{"env: {PILOT_ENABLE_AMBIENT: false}", "env: {PILOT_SCOPE_GATEWAY_TO_NAMESPACE: 'true'}"},
		{"pilot: {env: {PILOT_ENABLE_AMBIENT: true}}", "pilot: {podLabels: {team: mesh, number: 1}}", "pilot: {configMap: false}"},
		{"tag: 1.30.4", "image: 'registry.example.com/pilot:1.29.1'", "pilot: {hub: registry.example.com}"},
		{"meshConfig: {defaultProviders: {accessLogging: [envoy]}}", "telemetry: {enabled: false}", "meshConfig: {trustDomain: corp}"},
		{
			"meshConfig: {extensionProviders: [{name: login, envoyExtAuthzHttp: {service: login.auth.svc, port: 80}}]}",
			"meshConfig: {defaultConfig: {gatewayTopology: {proxyProtocol: {}}, proxyMetadata: {A: 'true'}}}",
		},
		{"sidecarInjectorWebhook: {enableNamespacesByDefault: true}", "global: {operatorManageWebhooks: true}", "global: {resourceScope: namespace}"},
	},
	settings.Gateway: {
		{"name: public", "name: istio-edge"},
		{"revision: canary", "global: {revision: flattened}"},
		{"labels: {istio: edge}", "labels: {app: door, tier: 1}", "labels: {istio.io/dataplane-mode: ambient}"},
		{"kind: DaemonSet", "networkGateway: one", "serviceAccount: {create: false}", "serviceAccount: {name: own}"},
		{"service: {type: NodePort}", "service: {type: None}", "service: {type: ClusterIP, selectorLabels: {tier: '1'}}"},
		{"service: {ports: [{name: web, port: 80, targetPort: 8080, protocol: TCP}]}", "service: {externalTrafficPolicy: Local}"},
		{"annotations: {a: all, b: all}", "service: {annotations: {a: own}}"},
		{"service: {annotations: {b: own}}", "env: {ISTIO_META_TEAM: edge, NUMBER: 1}"},
		{"podAnnotations: {proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 2}'}", "profile: ambient", "platform: openshift"},
	},
	settings.Ingress: oldGatewayValues("istio-ingressgateway"),
	settings.Egress:  oldGatewayValues("istio-egressgateway"),
}

func oldGatewayValues(key string) [][]string {
	groups := [][]string{
		{"name: " + key + "-old"},
		{"labels: {app: old, istio: old}"},
		{"injectionTemplate: gateway"},
		{"type: NodePort", "ports: [{name: web, port: 80, targetPort: 8080}]"},
		{"serviceAnnotations: {a: 1}", "podAnnotations: {proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 2}'}"},
	}
	for _, group := range groups {
		for i := range group {
			group[i] = "gateways: {" + key + ": {" + group[i] + "}}"
		}
	}
	return append(groups, []string{"revision: canary"})
}

var chartDirectories = map[settings.Chart]string{
	settings.Base: "base", settings.Istiod: "istio-control/istio-discovery", settings.Gateway: "gateway",
	settings.Ingress: "gateways/istio-ingress", settings.Egress: "gateways/istio-egress",
}

func drawValues(t *testing.T, random *rand.Rand, chart settings.Chart) string {
	texts := []string{"{}"}
	if chart != settings.Base && chart != settings.Gateway {
		texts[0] = "global: {tag: " + moduleVersion + "}" // A release fills in the tag, and the source does not.
	}
	for _, group := range drawn[chart] {
		if random.IntN(2) == 0 {
			texts = append(texts, group[random.IntN(len(group))])
		}
	}
	var layers []values.Layer
	for _, text := range texts {
		root, err := manifest.ParseText(text)
		if err != nil {
			t.Fatal(err)
		}
		layers = append(layers, values.Layer{Root: root})
	}
	return node.JSON(values.Merge(layers).Get()) + "\n"
}

// MESHPATCH_DRAWS sets the number of meshes.
func TestValuesAnswerAsHelmsOutput(t *testing.T) {
	var run harness.Command
	run.Must(t, "go", "mod", "download", "istio.io/istio")
	module := strings.TrimSpace(run.Must(t, "go", "list", "-m", "-f", "{{.Dir}}", "istio.io/istio").Stdout)
	draws, err := strconv.Atoi(os.Getenv("MESHPATCH_DRAWS"))
	if err != nil {
		draws = 20
	}
	for seed := range uint64(draws) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			old := []settings.Chart{settings.Ingress, settings.Egress}[seed%2]
			var charts []*meshinstall.Chart
			var rendered string
			for _, chart := range []settings.Chart{settings.Base, settings.Istiod, settings.Gateway, old} {
				release := []string{"istio-" + string(chart), "edge"}[random.IntN(2)]
				namespace := []string{"istio-system", "mesh"}[random.IntN(2)]
				text := drawValues(t, random, chart)
				t.Logf("%s as %s/%s: %s", chart, namespace, release, text)
				rendered += harness.Command{Stdin: text}.Must(t, harness.Tool(t, "helm"), "template", release,
					filepath.Join(module, "manifests", "charts", chartDirectories[chart]), "--namespace", namespace,
					"--kube-version", "1.34.0", "--skip-schema-validation", "--set", "base.enableCRDTemplates=false", "-f", "-").Stdout
				charts = append(charts, installtest.Chart(t, chart, moduleVersion, release, namespace, text))
			}
			installtest.Compare(t, charts, rendered)
		})
	}
}
