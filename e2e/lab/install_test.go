package lab

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

const repository = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: istio, namespace: istio-system}\n" +
	"spec: {url: 'https://istio-release.storage.googleapis.com/charts'}\n"

// release installs one of Istio's charts. The values may be followed by more fields of the spec.
func release(chart, name, version, values string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: " + name + ", namespace: istio-system}\n" +
		"spec: {chart: {spec: {chart: " + chart + ", version: " + version + ", sourceRef: {kind: HelmRepository, name: istio}}}, " +
		"values: " + values + "}\n"
}

func istiodRelease(name, version, values string) string {
	return release("istiod", name, version, values)
}

func operator(spec string) string {
	return "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nmetadata: {name: mesh, namespace: istio-system}\nspec: " + spec + "\n"
}

// injectedApp is a Service with its pods, in a namespace that asks for sidecars.
func injectedApp(annotations string) string {
	return edgetest.Stream("apiVersion: v1\nkind: Namespace\nmetadata: {name: web, labels: {istio-injection: enabled}}\n",
		"apiVersion: v1\nkind: Service\nmetadata: {name: app, namespace: web}\nspec: {selector: {app: app}, ports: [{name: http, port: 80}]}\n",
		"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app, namespace: web}\nspec: {template: "+
			"{metadata: {labels: {app: app}, annotations: {"+annotations+"}}, spec: {containers: [{name: app, image: 'app:1'}]}}}\n")
}

func serverOn(selector string) string {
	return strings.Replace(istio("networking", "Gateway",
		"{selector: {"+selector+"}, servers: [{hosts: ['*'], port: {name: http, number: 80, protocol: HTTP}}]}"), "mine", "public", 1)
}

func gatewayWith(overlays string) string {
	return edgetest.Stream("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: options, namespace: web}\ndata: {"+overlays+"}\n",
		"apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: api, namespace: web}\nspec: {gatewayClassName: istio, "+
			"listeners: [{name: http, port: 80, protocol: HTTP}], infrastructure: {parametersRef: {group: '', kind: ConfigMap, name: options}}}\n")
}

func TestProxiesGetWhatTheRealInstallGives(t *testing.T) {
	const (
		ingress = "istio-system/istio-ingressgateway"
		// It replaces a field that only the chart's own output has.
		http10 = `{}, postRenderers: [{kustomize: {patches: [{target: {kind: Deployment}, patch: "` +
			`- {op: replace, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}\n` +
			`- {op: add, path: /spec/template/spec/containers/0/env, value: [{name: ISTIO_META_HTTP10, value: '1'}]}"}]}}]`
		otherProxy = "{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: istio-proxy, args: [proxy, sidecar]}]}}\n"
		mirror     = "{hosts: ['*'], gateways: [public], http: [{route: [{destination: {host: app}}], mirror: {host: app}}]}"
	)
	plain, server := istiodRelease("istiod", "1.31.0", "{}"), serverOn("istio: ingressgateway")
	gateway := release("gateway", "istio-ingressgateway", "1.31.0", "{}")
	selective := istiodRelease("istiod", "1.31.0", "{meshConfig: {discoverySelectors: [{matchLabels: {mesh: watched}}]}}")
	mirrored := edgetest.Stream(server, istio("networking", "VirtualService", mirror))
	cases := map[string]struct {
		input       []string
		proxy, text string
		// lacks means that the text must not be there or, without one, the proxy.
		lacks bool
	}{
		"the gateway chart with a post-renderer": {
			input: []string{plain, release("gateway", "istio-ingressgateway", "1.31.0", http10), server},
			proxy: ingress, text: `"accept_http_10":true`,
		},
		"istioctl's overlay of a gateway": {
			input: []string{server, operator("{components: {ingressGateways: [{name: istio-ingressgateway, enabled: true, " +
				"k8s: {env: [{name: ISTIO_META_HTTP10, value: '1'}]}}]}}")},
			proxy: ingress, text: `"accept_http_10":true`,
		},
		"istioctl's egress gateway": {
			input: []string{operator("{profile: demo}"), serverOn("istio: egressgateway")},
			proxy: "istio-system/istio-egressgateway", text: "0.0.0.0_8080",
		},
		"the old egress chart": {
			input: []string{plain, release("istio-egress", "egress", "1.31.0", "{}"), serverOn("istio: egressgateway")},
			proxy: "istio-system/istio-egressgateway", text: "0.0.0.0_8080",
		},
		"a flag that is a number": {
			input: []string{istiodRelease("istiod", "1.31.0", "{env: {MAX_CONNECTIONS_PER_SOCKET_EVENT_LOOP: 7}}"), gateway, server},
			proxy: ingress, text: `"max_connections_to_accept_per_socket_event":7`,
		},
		"a flag that is a duration": {
			input: []string{istiodRelease("istiod", "1.31.0", "{env: {PILOT_DNS_JITTER_DURATION: 3s}}"), gateway, server,
				istio("networking", "ServiceEntry", "{hosts: [a.example.com], ports: [{name: http, number: 80, protocol: HTTP}], resolution: DNS}")},
			proxy: ingress, text: `"dns_jitter":"3s"`,
		},
		"no compatibilityVersion": {input: []string{operator("{}"), mirrored}, proxy: ingress, text: `"disable_shadow_host_suffix_append":true`},
		"istioctl's compatibilityVersion": {
			input: []string{operator("{values: {compatibilityVersion: '1.27'}}"), mirrored},
			proxy: ingress, text: "disable_shadow_host_suffix_append", lacks: true,
		},
		"an older release": {
			input: []string{istiodRelease("istiod", "1.27.1", "{}"), gateway, mirrored},
			proxy: ingress, text: "disable_shadow_host_suffix_append", lacks: true,
		},
		"a namespace that istiod does not watch": {
			input: []string{selective, gateway, mirrored, "{apiVersion: v1, kind: Namespace, metadata: {name: web}}\n"},
			proxy: ingress, text: "0.0.0.0_80", lacks: true,
		},
		"one whose labels are out of sight": {
			input: []string{selective, gateway, mirrored}, proxy: ingress, text: `"name":"outbound|80||` + lab.App,
		},
		"the root namespace of an istiod elsewhere": {
			input: []string{strings.Replace(plain, "spec: {", "spec: {targetNamespace: mesh, ", 1), injectedApp("")},
			proxy: "web/app", text: "envoy_on_request",
		},
		"a pod's interception mode": {
			input: []string{plain, injectedApp("sidecar.istio.io/interceptionMode: TPROXY")},
			proxy: "web/app", text: "envoy.filters.listener.original_src",
		},
		"a template of the install": {
			input: []string{injectedApp("inject.istio.io/templates: 'sidecar,old'"), istiodRelease("istiod", "1.31.0", "{sidecarInjectorWebhook: "+
				`{templates: {old: 'spec: {initContainers: [{name: istio-proxy, env: [{name: ISTIO_META_HTTP10, value: "1"}]}]}'}}}`)},
			proxy: "web/app", text: `"accept_http_10":true`,
		},
		"proxyless gRPC": {input: []string{plain, injectedApp("inject.istio.io/templates: grpc-agent")}, proxy: "web/app", lacks: true},
		"neverInjectSelector": {
			input: []string{istiodRelease("istiod", "1.31.0", "{sidecarInjectorWebhook: {neverInjectSelector: [{matchLabels: {app: app}}]}}"), injectedApp("")},
			proxy: "web/app", lacks: true,
		},
		"a Gateway's overlay of its Service": {
			input: []string{plain, gatewayWith("service: 'spec: {ports: [{port: 80, targetPort: 8000}]}'")},
			proxy: "web/api-istio", text: "0.0.0.0_8000",
		},
		"the overlay of a Gateway's class": {
			input: []string{gatewayWith(""), istiodRelease("istiod", "1.31.0", "{gatewayClasses: {istio: {deployment: "+
				"{spec: {template: {spec: {containers: [{name: istio-proxy, env: [{name: ISTIO_META_HTTP10, value: '1'}]}]}}}}}}}")},
			proxy: "web/api-istio", text: `"accept_http_10":true`,
		},
	}
	var names, inputs []string
	for name, c := range cases {
		names, inputs = append(names, name), append(inputs, edgetest.Stream(c.input...))
	}
	// inspect passes over a sidecar that no patch reaches.
	common := edgetest.Stream(repository, otherProxy, envoyFilter(luaFilter("a", "function envoy_on_request() end")))
	for i, report := range lab.InspectEach(t, common, inputs, "--no-envoy", "--config-dump") {
		c, found := cases[names[i]], false
		for _, p := range report.Proxies {
			config, _ := json.Marshal(p.Config)
			found = found || p.Name == c.proxy && strings.Contains(string(config), c.text)
		}
		if found == c.lacks || report.Error != "" {
			t.Errorf("%s: %s with %q is there: %v; %s %q", names[i], c.proxy, c.text, found, report.Error, report.StandIns)
		}
	}
}

func TestCheckReportsWhatTheRealInstallRefuses(t *testing.T) {
	plain := istiodRelease("istiod", "1.31.0", "{}")
	const second = `{sidecarInjectorWebhook: {templates: {region: 'spec: {containers: [{name: istio-proxy}]}'}}}`
	regional := injectedApp("inject.istio.io/templates: 'sidecar,region'")
	route := "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: a, namespace: web}\n" +
		"spec: {parentRefs: [{name: api}], rules: [{backendRefs: [{name: cart, namespace: shop, port: 80}]}]}\n"
	const waypoint = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: waypoint, namespace: web}\n" +
		"spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}\n"
	with := func(values string, more ...string) []string {
		return append(more, istiodRelease("istiod", "1.31.0", values))
	}
	proxyCPU := func(amount string) string {
		return "{global: {proxy: {resources: {requests: {cpu: '" + amount + "'}}}}}"
	}
	cart := strings.Replace(service("cart", "{name: http, port: 80}"), "web", "shop", 1)
	for name, c := range map[string]struct {
		input []string
		want  string
	}{
		"values against the schema": {
			[]string{plain, release("gateway", "edge", "1.31.0", "{replicas: 2}")}, "error config-dropped HelmRelease/edge",
		},
		"the same for an older chart": {[]string{plain, release("gateway", "edge", "1.24.0", "{replicas: 2}")}, ""},
		"a selector that misses the pods": {
			[]string{plain, release("gateway", "istio-ingress", "1.31.0", "{}"), serverOn("istio: ingressgateway")},
			"warning resource-suspect Gateway/public",
		},
		"a template that the install lacks": {[]string{plain, regional}, "error config-dropped Deployment/app"},
		"the same without the install":      {[]string{regional, serverOn("istio: ingressgateway")}, ""},
		"a second proxy beside a native one": {
			with("{env: {ENABLE_NATIVE_SIDECARS: 'true'}, "+second[1:], regional), "error config-dropped HelmRelease/istiod",
		},
		"the same if the nodes decide": {with(second, regional), "warning resource-suspect HelmRelease/istiod"},
		"values that break every pod": {
			with(proxyCPU("10mm"), injectedApp(""), gatewayWith("")), "error config-dropped Deployment/istiod",
		},
		"a variable in their place": {with(proxyCPU("${CPU}"), injectedApp(""), gatewayWith("")), ""},
		"the same with values out of sight": {
			with(proxyCPU("10mm")+", valuesFrom: [{kind: Secret, name: more}]", injectedApp("")), "warning resource-suspect Deployment/istiod",
		},
		"a template that does not parse": {
			with("{sidecarInjectorWebhook: {templates: {a: '{{ nothing }}'}}}", injectedApp("")), "error config-dropped Deployment/istiod",
		},
		"a request above the proxy's limit": {
			with("{}", injectedApp("sidecar.istio.io/proxyCPU: '2', sidecar.istio.io/proxyCPULimit: '1'")), "error config-dropped Deployment/app",
		},
		"variables wherever a number or a revision goes": {
			with("{meshConfig: {defaultConfig: {concurrency: '${CORES}'}}}", serverOn("istio: ingressgateway"),
				release("gateway", "istio-ingressgateway", "1.31.0", "{resources: {limits: {cpu: '${CPU}'}}}"),
				strings.Replace(injectedApp("sidecar.istio.io/proxyCPU: '$(CPU)'"), "image:", "ports: [{containerPort: '${PORT}'}], image:", 1),
				strings.Replace(gatewayWith(""), "name: api,", "name: api, labels: {istio.io/rev: '${REVISION}'},", 1)), "",
		},
		"a variable for a node port, and for a gateway's label": {
			with("{}", serverOn("istio: ingressgateway"),
				strings.Replace(serverOn("istio: inner"), "public", "inner", 1),
				release("gateway", "edge", "1.31.0", "{labels: {istio: '${NAME}'}}"),
				release("istio-ingress", "old", "1.31.0",
					"{gateways: {istio-ingressgateway: {ports: [{name: http, port: 80, targetPort: 8080, nodePort: '${PORT}'}]}}}")), "",
		},
		"a number for a pod's annotation": {
			with("{}", release("gateway", "edge", "1.31.0", "{podAnnotations: {prometheus.io/port: 80}}")), "error config-dropped HelmRelease/edge",
		},
		"a gateway's limit that is no quantity": {
			with("{}", release("gateway", "edge", "1.31.0", "{resources: {limits: {cpu: 1mm}}}")), "error config-dropped Deployment/edge",
		},
		"a revision that only a Gateway's pods name": {
			with("{}", strings.Replace(gatewayWith(""), "infrastructure: {", "infrastructure: {labels: {istio.io/rev: red}, ", 1)), "",
		},
		"a waypoint without ambient": {with("{}", waypoint), "error config-dropped Gateway/waypoint"},
		"the same with it":           {with("{profile: ambient}", waypoint), ""},
		"a log format that Envoy rejects": {
			with("{meshConfig: {accessLogFile: /dev/stdout, accessLogFormat: '%NOTHING%'}}", injectedApp(""), gatewayWith("")),
			"error config-rejected ConfigMap/istio",
		},
		"the same before native sidecars":      {[]string{istiodRelease("istiod", "1.26.0", second), regional}, ""},
		"the same without a profile":           {[]string{istiodRelease("istiod", "1.22.0", second), regional}, ""},
		"an overlay that istiod does not know": {[]string{plain, gatewayWith("daemonSet: 'spec: {}'")}, "error config-dropped ConfigMap/options"},
		"a missing ReferenceGrant":             {[]string{plain, gatewayWith(""), route, cart}, "warning config-dropped HTTPRoute/a"},
		"the same with its Service elsewhere":  {[]string{plain, gatewayWith(""), route}, ""},
		"a misspelled provider of logs": {
			[]string{plain, injectedApp(""), istio("telemetry", "Telemetry", "{accessLogging: [{providers: [{name: envoi}]}]}")},
			"error config-dropped Telemetry/mine",
		},
		"the same without the mesh config": {
			[]string{injectedApp(""), istio("telemetry", "Telemetry", "{tracing: [{providers: [{name: otel}]}]}")}, "",
		},
		"a sidecar under TPROXY": {[]string{plain, injectedApp("sidecar.istio.io/interceptionMode: TPROXY")}, ""},
		"a provider that is built in": {
			[]string{plain, injectedApp(""), istio("telemetry", "Telemetry", "{accessLogging: [{providers: [{name: envoy}]}]}")}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := check(t, edgetest.Stream(append(c.input, repository)...), "--no-rules"); strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAProviderWhosePortIsAVariableIsNoFault(t *testing.T) {
	const values = "{meshConfig: {extensionProviders: [{name: a, envoyExtAuthzHttp: {service: app.web.svc.cluster.local, port: '${PORT}'}}]}}"
	app := strings.NewReplacer("image:", "ports: [{name: web, containerPort: '${PORT}'}], image:", "port: 80", "port: 80, targetPort: web")
	manifests := edgetest.Stream(repository, istiodRelease("istiod", "1.31.0", values), app.Replace(injectedApp("")), gatewayWith(""),
		istio("security", "AuthorizationPolicy", "{action: CUSTOM, provider: {name: a}, rules: [{}]}"))
	if got := check(t, "", "--no-rules", declaredCluster(t, manifests)); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestAnotherClusterDomainIsNoFault(t *testing.T) {
	manifests := edgetest.Stream(repository, istiodRelease("istiod", "1.31.0", "{global: {proxy: {clusterDomain: corp.local}}}"), lab.Gateway,
		service("app", "{name: http, port: 80}"), strings.Replace(lab.Routes, "host: app}", "host: app.web.svc.corp.local}", 1))
	if got := check(t, "", "--no-rules", declaredCluster(t, manifests)); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestAFindingOnAnOlderInstallSaysWhereItWasSeen(t *testing.T) {
	idle := envoyFilter("{applyTo: CLUSTER, match: {cluster: {name: none}}, patch: {operation: REMOVE}}")
	idle = strings.Replace(idle, "spec:\n", "spec:\n  workloadSelector: {labels: {istio: ingressgateway}}\n", 1)
	for version, parts := range map[string][]string{
		"1.28.0": {"error", "compatibility profile for 1.28", "may not hold on your 1.28"},
		"1.20.0": {"warning", "compatibility profile for 1.25", "may not hold on your 1.20"},
	} {
		input := edgetest.Stream(repository, istiodRelease("istiod", version, "{}"), lab.Gateway, lab.Routes, idle)
		result := run(t, input, "check", "--no-rules", "--results", "json")
		want(t, result, slices.Index([]string{"warning", "error"}, parts[0]), parts...)
	}
}

func TestAnInjectionTemplateCannotReadTheEnvironment(t *testing.T) {
	const template = `{sidecarInjectorWebhook: {templates: {sidecar: '{{ fail (print (env "PRIVATE" "") (expandenv "$PRIVATE") "ran") }}'}}}`
	input := edgetest.Stream(repository, istiodRelease("istiod", "1.31.0", template), injectedApp(""))
	result := harness.Command{Stdin: input, Env: []string{"PRIVATE=hunter2"}}.Run(t, harness.Lab(t), "check", "--no-rules", "--no-envoy")
	if !strings.Contains(result.Stdout, "$PRIVATEran") || strings.Contains(result.Stdout+result.Stderr, "hunter2") {
		t.Error(result.Stdout, result.Stderr)
	}
}

func TestValuesThatARuleRefusesAreReportedOnce(t *testing.T) {
	istiod := istiodRelease("istiod", "1.31.0", "{global: {proxy: {resources: {requests: {cpu: 1}}}}}")
	input := edgetest.Stream(repository, istiod, injectedApp(""))
	for flag, want := range map[string]string{
		"--no-rules": "error config-dropped Deployment/istiod", "--no-envoy": "error setting-invalid HelmRelease/istiod",
	} {
		if got := check(t, input, flag, "--ignore=location-retired"); strings.Join(got, ", ") != want {
			t.Errorf("with %s, got %q, want %q", flag, got, want)
		}
	}
}

func TestARefusalShowsNoSecret(t *testing.T) {
	const (
		values  = "{apiVersion: v1, kind: Secret, metadata: {name: more, namespace: istio-system}, stringData: {values.yaml: 'profile: hunter2'}}\n"
		overlay = "deployment: 'spec: {template: {spec: {containers: [{env: [{name: DSN, value: hunter3}]}]}}}'"
	)
	istiod := istiodRelease("istiod", "1.31.0", "{}, valuesFrom: [{kind: Secret, name: more}]")
	result := run(t, edgetest.Stream(repository, values, istiod, gatewayWith(overlay)), "check", "--no-rules", "--no-envoy", "--results", "json")
	want(t, result, 1, "unknown profile (hidden)", "merge key")
	if strings.Contains(result.Stdout+result.Stderr, "hunter") {
		t.Error(result.Stdout, result.Stderr)
	}
}

func TestCheckFollowsTheInstallsFlagsAndRevisions(t *testing.T) {
	const (
		providers = "meshConfig: {extensionProviders: [{name: a, envoyExtAuthzHttp: {service: app.web.svc.cluster.local, port: 80}}, " +
			"{name: b, envoyExtAuthzHttp: {service: app.web.svc.cluster.local, port: 80}}]}"
		flag    = ", env: {PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS: 'true'}"
		denied  = "error config-dropped AuthorizationPolicy/b"
		gateway = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: api, namespace: istio-system, labels: {istio.io/rev: red}}\n" +
			"spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}\n"
	)
	policy := func(name string) string {
		return "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: " + name + ", namespace: istio-system}\n" +
			"spec: {selector: {matchLabels: {istio: ingressgateway}}, action: CUSTOM, provider: {name: " + name + "}, " +
			"rules: [{to: [{operation: {ports: ['8080']}}]}]}\n"
	}
	plain, flagged := istiodRelease("istiod", "1.31.0", "{"+providers+"}"), istiodRelease("istiod", "1.31.0", "{"+providers+flag+"}")
	blue := istiodRelease("blue", "1.31.0", "{revision: blue, "+providers+flag+"}")
	onBlue := strings.Replace(lab.Gateway, "labels: {app:", "labels: {istio.io/rev: blue, app:", 1)
	for name, c := range map[string]struct {
		input []string
		want  string
	}{
		"without the flag":          {[]string{plain, lab.Gateway}, denied},
		"with the flag":             {[]string{flagged, lab.Gateway}, ""},
		"on another revision":       {[]string{plain, blue, lab.Gateway}, denied},
		"on the gateway's revision": {[]string{plain, blue, onBlue}, ""},
		"a revision that is absent": {[]string{flagged, lab.Gateway, gateway}, "error config-dropped Gateway/api"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			input := append(c.input, repository, service("app", "{name: http, port: 80}"), lab.Routes, policy("a"), policy("b"))
			if got := check(t, edgetest.Stream(input...), "--no-rules"); strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
