package settings

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func application(chart, version, values string) string {
	return fmt.Sprintf(`---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s, namespace: argocd}
spec:
  destination: {namespace: istio-system}
  source:
    repoURL: https://blob.istio.io/istio-release/charts
    chart: %[1]s
    targetRevision: '%[2]s'
    helm:
      valuesObject: %[3]s
`, chart, version, values)
}

func istiodOn(version, values string) string { return application("istiod", version, values) }

// expect takes "" for no finding, or the severity, the code and a part of the message of the only one.
func expect(t *testing.T, cases map[string][2]string) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			got := fntest.Check(t, Check, c[0], fn.CheckOptions{})
			if got.Err != nil || len(got.Findings) != min(len(c[1]), 1) {
				t.Fatalf("got %v\n%s", got.Err, got.Text())
			}
			for _, f := range got.Findings {
				want := strings.SplitN(c[1], " ", 3)
				if string(f.Severity) != want[0] || f.Rule.Code != want[1] || !strings.Contains(f.Message, want[2]) || f.Line == 0 {
					t.Errorf("got %s %s %s at line %d, want %s", f.Severity, f.Rule.Code, f.Message, f.Line, c[1])
				}
			}
		})
	}
}

func TestKeysOfValues(t *testing.T) {
	expect(t, map[string][2]string{
		"read":                {istiodOn("1.30.1", "{pilot: {autoscaleMin: 2, env: {HTTPS_PROXY: x}}, podLabels: {a: b}, global: {proxy: {resources: {limits: {x: '1'}}}}}"), ""},
		"misspelt":            {istiodOn("1.30.1", "{pilot: {autoScaleMin: 2}}"), "warning setting-unread did you mean autoscaleMin"},
		"not lifted yet":      {istiodOn("1.22.1", "{autoscaleMin: 2}"), "warning setting-unread belongs under pilot"},
		"mesh setting on top": {istiodOn("1.30.1", "{outboundTrafficPolicy: {mode: REGISTRY_ONLY}}"), "error setting-unread belongs under meshConfig"},
		"proxy setting":       {istiodOn("1.30.1", "{global: {proxy: {concurrency: 2}}}"), "error setting-unread meshConfig.defaultConfig"},
		"meshconfig":          {istiodOn("1.30.1", "{meshconfig: {accessLogFile: x}}"), "error setting-unread did you mean meshConfig"},
		"wrapped":             {istiodOn("1.30.1", "{values: {meshConfig: {accessLogFile: x}}}"), "error setting-unread top of the values"},
		"gone":                {istiodOn("1.30.1", "{telemetry: {v2: {prometheus: {wasmEnabled: true}}}}"), "warning setting-unread only on 1.9-1.20"},
		"unknown":             {istiodOn("1.30.1", "{fullnameOverride: a}"), "warning setting-unread on any Istio"},
		"newer Istio":         {istiodOn("1.40.0", "{somethingNew: a}"), ""},
		"umbrella's global":   {istiodOn("1.30.1", "{global: {ourDomain: a}, enabled: true, x-common: {a: b}, unset: {}}"), ""},
		"shared values":       {istiodOn("1.30.1", "{pilot: {cpu: {targetAverageUtilization: 1}}}") + application("base", "1.30.1", "{pilot: {cpu: {targetAverageUtilization: 1}}}"), ""},
		"wrong chart":         {istiodOn("1.30.1", "{}") + application("gateway", "1.30.1", "{meshConfig: {accessLogFile: x}}"), "error setting-invalid only to the chart istiod"},
		"gateway":             {application("gateway", "1.24.0", "{service: {annotation: {a: b}}}"), "warning setting-unread did you mean annotations"},
		"another's gateway":   {strings.Replace(application("gateway", "1.24.0", "{listeners: a}"), "blob.istio.io/istio-release", "example.com", 1), ""},
	})
}

// Each case was rendered with Helm, on the chart of that tag.
func TestTheSchemaOfTheGatewayChart(t *testing.T) {
	gateway := func(values string) string { return application("gateway", "1.30.3", values) }
	expect(t, map[string][2]string{
		"fits": {gateway("{replicaCount: 2, terminationGracePeriodSeconds: 5, annotations: {a: 1}, enabled: true, securityContext: null," +
			" service: {annotations: {a: b}, ports: [{name: http, port: 80}]}, resources: {limits: {cpu: '2'}}}"), ""},
		"unknown key":         {gateway("{replicas: 2}"), "error setting-invalid has no key replicas"},
		"unknown key, before": {application("gateway", "1.20.8", "{replicas: 2}"), "error setting-invalid has no key replicas"},
		"open schema":         {application("gateway", "1.23.2", "{replicas: 2}"), "warning setting-unread does not read replicas"},
		"anchors":             {gateway("{x-common: {a: b}}"), "error setting-invalid has no key x-common"},
		"quoted number":       {gateway("{replicaCount: '2'}"), "error setting-invalid replicaCount takes a whole number, not a string"},
		"bare cpu":            {gateway("{resources: {limits: {cpu: 2}}}"), "error setting-invalid resources.limits.cpu takes a string"},
		"in a list":           {gateway("{service: {ports: [{port: 80, targetPort: http}]}}"), "error setting-invalid service.ports[0].targetPort"},
		"any key":             {gateway("{annotations: {a: true}}"), "error setting-invalid annotations.a takes a string"},
		"enum":                {gateway("{kind: StatefulSet}"), `error setting-invalid "Deployment", "DaemonSet"`},
		"unfilled":            {gateway("{replicaCount: '${REPLICAS}'}"), ""},
		"not validated":       {gateway("{replicaCount: '2'}\n      skipSchemaValidation: true"), ""},
	})
}

func TestTypesAndProfiles(t *testing.T) {
	expect(t, map[string][2]string{
		"boolean metadata": {istiodOn("1.20.2", "{meshConfig: {defaultConfig: {proxyMetadata: {ISTIO_META_DNS_CAPTURE: true}}}}"), "error setting-invalid starts on the default one"},
		"quoted metadata":  {istiodOn("1.20.2", "{meshConfig: {defaultConfig: {proxyMetadata: {ISTIO_META_DNS_CAPTURE: 'true', ISTIO_META_TEAM: a}}}}"), ""},
		"enum":             {istiodOn("1.30.1", "{meshConfig: {outboundTrafficPolicy: {mode: REGISTRY-ONLY}}}"), "error setting-invalid REGISTRY_ONLY"},
		"mesh field":       {istiodOn("1.30.1", "{meshConfig: {extensionProvider: [{name: a}]}}"), `error setting-unread "extensionProviders"`},
		"mesh field below": {istiodOn("1.30.1", "{meshConfig: {holdApplicationUntilProxyStarts: true}}"), "error setting-unread under defaultConfig"},
		"later mesh field": {istiodOn("1.17.1", "{meshConfig: {defaultConfig: {proxyHeaders: {server: {disabled: true}}}}}"), "warning setting-unread proxyHeaders"},
		"unfilled":         {istiodOn("1.30.1", "{meshConfig: {enableTracing: '${TRACING}'}}"), ""},
		"env as a list":    {istiodOn("1.22.1", "{pilot: {env: [{name: A, value: b}]}}"), "error setting-invalid takes a map"},
		"list as a map":    {application("gateway", "1.30.1", "{tolerations: {key: a}}"), "error setting-invalid takes a list"},
		"tag as a string":  {istiodOn("1.30.1", "{revisionTags: default}"), "error setting-invalid takes a list, not a string"},
		"dotted revision":  {istiodOn("1.30.1", "{revision: 1.30.1}"), "error setting-invalid digits and dashes"},
		"dashed revision":  {istiodOn("1.30.1", "{revision: 1-30-1}"), ""},
		"numeric revision": {istiodOn("1.30.1", "{revision: 130}"), "error setting-invalid quote"},
		"quoted false":     {istiodOn("1.30.1", "{autoscaleEnabled: 'false'}"), "error setting-invalid any string as true"},
		"injector's value": {istiodOn("1.30.1", "{global: {meshID: 12}}"), "error setting-invalid injects no pod"},
		"profile":          {istiodOn("1.30.1", "{profile: minimal}"), "error setting-invalid no profile minimal"},
		"expired":          {istiodOn("1.27.0", "{compatibilityVersion: '1.23'}"), "error setting-invalid it has 1.24, 1.25, 1.26"},
		"number":           {istiodOn("1.27.0", "{compatibilityVersion: 1.25}"), "error setting-invalid quote"},
		"platform":         {application("cni", "1.26.0", "{global: {platform: eks}}"), "error setting-invalid no platform eks"},
		"platform, unread": {application("cni", "1.24.6", "{platform: eks}"), ""},
		"platform, hidden": {application("cni", "1.26.0", "{platform: gke, global: {platform: gcp}}"), ""},
		"global profile":   {istiodOn("1.25.5", "{global: {profile: minimal}}"), "error setting-invalid no profile minimal"},
		"defaults, then":   {istiodOn("1.23.6", "{defaults: {pilot: {autoscaleMin: 2}}}"), ""},
		"defaults, now":    {istiodOn("1.24.0", "{defaults: {pilot: {autoscaleMin: 2}}}"), "error setting-invalid under defaults"},
	})
}

func TestFlags(t *testing.T) {
	env := func(version, flag string) string { return istiodOn(version, "{pilot: {env: {"+flag+"}}}") }
	expect(t, map[string][2]string{
		"read":         {env("1.23.0", "VERIFY_CERTIFICATE_AT_CLIENT: false, GOMAXPROCS: 2, PILOT_DEBOUNCE_AFTER: 1s"), ""},
		"gone":         {env("1.24.0", "VERIFY_CERTIFICATE_AT_CLIENT: false"), "warning setting-unread only on 1.12-1.23"},
		"misspelt":     {env("1.24.0", "PILOT_ENABLE_AMBIANT: true"), "warning setting-unread did you mean PILOT_ENABLE_AMBIENT"},
		"invented":     {env("1.24.0", "PILOT_BE_FAST: true"), "warning setting-unread no flag"},
		"the agent's":  {env("1.24.0", "EXIT_ON_ZERO_ACTIVE_CONNECTIONS: true"), "warning setting-unread proxyMetadata"},
		"istiod's":     {istiodOn("1.24.0", "{meshConfig: {defaultConfig: {proxyMetadata: {PILOT_DEBOUNCE_AFTER: 1s}}}}"), "warning setting-unread pilot.env"},
		"not duration": {env("1.24.0", "PILOT_DEBOUNCE_AFTER: 100"), "error setting-invalid a duration"},
	})
}

func TestOtherFormsOfAnInstall(t *testing.T) {
	operator := func(spec string) string {
		return "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {tag: 1.28.0, " + spec + "}\n"
	}
	configMap := func(text string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata:\n  mesh: |\n    " + text + "\n"
	}
	pods := func(config string) string {
		return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {template: {metadata: {annotations: {proxy.istio.io/config: '" + config + "'}}}}\n"
	}
	expect(t, map[string][2]string{
		"operator": {operator("profile: minimal, components: {ingressGateways: [{name: a, k8s: {replicaCount: 2}}]}, " +
			"values: {gateways: {istio-ingressgateway: {type: NodePort}}, pilot: {rollingMaxSurge: 50%}}"), ""},
		"operator's field":   {operator("meshconfig: {}, components: {}"), `error setting-invalid "meshConfig"`},
		"operator's k8s":     {operator("components: {pilot: {replicaCount: 2}}"), "warning setting-unread no field replicaCount"},
		"operator's value":   {operator("values: {pilot: {autoScaleMin: 2}}"), "error setting-invalid autoscaleMin"},
		"operator's profile": {operator("profile: external"), "error setting-invalid no profile external"},
		"operator's mesh":    {operator("meshConfig: {enableTracing: 'true'}"), "error setting-invalid without quotes"},
		"operator's flag":    {operator("components: {pilot: {k8s: {env: [{name: PILOT_BE_FAST, value: a}]}}}"), "warning setting-unread no flag"},
		"ConfigMap":          {configMap("connectTimeout: 5"), "error setting-invalid a duration"},
		"sound ConfigMap":    {configMap("connect_timeout: 5s"), ""},
		"annotation":         {pods(`{"proxyMetadata": {"A": 1}}`), "error setting-invalid pods are not created"},
		"sound annotation":   {pods(`{"concurrency": 2}`), ""},
		"Sail":               {"apiVersion: sailoperator.io/v1\nkind: Istio\nmetadata: {name: default}\nspec: {version: v1.28.0, profile: default, values: {accessLogFile: a}}\n", "error setting-unread under meshConfig"},
	})
}

func TestGatewayParameters(t *testing.T) {
	gateway := func(version, kind, key, overlay string) string {
		return istiodOn(version, "{}") + fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: edge}
spec: {gatewayClassName: istio, infrastructure: {parametersRef: {group: '', kind: %s, name: options}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: options, namespace: edge}
data:
  %s: |
    %s
`, kind, key, overlay)
	}
	overlay := func(key, text string) string { return gateway("1.28.0", "ConfigMap", key, text) }
	expect(t, map[string][2]string{
		"fits":           {overlay("service", "{metadata: {annotations: {a: b}}, spec: {ports: [{port: 1, targetPort: 2, $patch: delete}]}}"), ""},
		"newer fields":   {overlay("deployment", "spec: {template: {spec: {hostUsers: false, resources: {}, containers: [{name: a, resources: {limits: {cpu: 2}}}]}}}"), ""},
		"no metadata":    {overlay("service", "annotations: {a: b}"), "error setting-invalid belongs under metadata"},
		"no template":    {overlay("deployment", "spec: {tolerations: []}"), "error setting-invalid belongs under template.spec"},
		"misspelt":       {overlay("horizontalPodAutoscaler", "spec: {minReplica: 2}"), "error setting-invalid did you mean minReplicas"},
		"type":           {overlay("service", "metadata: {annotations: {a: true}}"), "error setting-invalid quote the value"},
		"unknown key":    {overlay("hpa", "spec: {}"), "error setting-invalid no overlay hpa"},
		"another kind":   {gateway("1.28.0", "Secret", "service", "{}"), "error setting-invalid of kind ConfigMap"},
		"too old":        {gateway("1.25.0", "ConfigMap", "service", "{}"), "warning setting-unread reads from 1.26"},
		"class defaults": {istiodOn("1.28.0", "{gatewayClasses: {istio: {service: {type: ClusterIP}}}}"), "error setting-invalid belongs under spec"},
	})
}

func TestASettingMayBeMadeAheadOfAnUpgrade(t *testing.T) {
	input := application("ztunnel", "1.24.0", "{resourceName: ztunnel}")
	for versions, want := range map[string]int{"1.24": 1, "1.24-1.25": 0} {
		if got := fntest.Check(t, Check, input, fn.CheckOptions{Istio: versions}); got.Err != nil || len(got.Findings) != want {
			t.Errorf("%s: got %v\n%s", versions, got.Err, got.Text())
		}
	}
}

// Teams copy a chart's whole values file, or one of its profiles.
func TestIstiosOwnValuesAreSound(t *testing.T) {
	for _, minor := range (istio.Range{First: 14, Last: istio.Newest}).Minors() {
		version, only := minor.String()+".0", istio.Only(minor).Set()
		var inputs []string
		for _, chart := range settings.Charts(only) {
			inputs = append(inputs, application(string(chart), version, node.JSON(chart.Defaults(minor))))
		}
		for _, name := range settings.OperatorProfiles(only) {
			spec := settings.OperatorProfile(name).Spec(minor)
			node.Set(spec, "tag", node.String(version))
			inputs = append(inputs, "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: "+node.JSON(spec))
		}
		for _, input := range inputs {
			if got := fntest.Check(t, Check, input, fn.CheckOptions{}); got.Err != nil || len(got.Findings) > 0 {
				t.Errorf("%s: %v\n%s", minor, got.Err, got.Text())
			}
		}
	}
}
