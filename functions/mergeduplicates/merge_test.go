package mergeduplicates

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }

// copiesOf returns a stream of resources named x. A body may start with more metadata, indented.
func copiesOf(apiVersion, kind string, bodies ...string) string {
	var stream string
	for _, body := range bodies {
		stream += "---\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata:\n  name: x\n" + body + "\n"
	}
	return stream
}

func servicesOf(bodies ...string) string { return copiesOf("v1", "Service", bodies...) }

func podsOf(a, b string) string { return copiesOf("v1", "Pod", "spec: "+a, "spec: "+b) }

func backend(json, ports string) string {
	return "  annotations: {cloud.google.com/backend-config: '" + json + "'}\nspec: {ports: [" + ports + "]}"
}

func parse(t *testing.T, text string) *node.Node {
	t.Helper()
	n, err := manifest.ParseText(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func wantCodes(t *testing.T, result fntest.Result, codes ...string) {
	t.Helper()
	var got []string
	for _, finding := range result.Findings {
		if finding.Severity != fn.Info {
			got = append(got, finding.Rule.Code)
		}
	}
	if result.Err != nil || !slices.Equal(got, codes) {
		t.Fatalf("got %v, want %v; error: %v\n%s", got, codes, result.Err, result.Text())
	}
}

// Each case has one conflict. first and last are the spec that each policy gives.
func TestConflicts(t *testing.T) {
	whole := func(apiVersion, kind, a, b string) [3]string {
		return [3]string{copiesOf(apiVersion, kind, "spec: "+a, "spec: "+b), a, b}
	}
	container := func(a, b string) [3]string {
		return whole("v1", "Pod", "{containers: [{name: c, "+a+"}]}", "{containers: [{name: c, "+b+"}]}")
	}
	for name, c := range map[string][3]string{
		"routes":           whole("networking.istio.io/v1", "VirtualService", "{http: [{name: a}]}", "{http: [{name: a}, {name: b}]}"),
		"order of routes":  whole("networking.istio.io/v1", "VirtualService", "{http: [{name: a}, {name: b}]}", "{http: [{name: b}, {name: a}]}"),
		"arguments":        container("args: [a]", "args: [b]"),
		"value or source":  container("env: [{name: A, value: a}]", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]"),
		"repeated key":     container("env: [{name: A, value: a}, {name: A, value: b}]", "env: [{name: A, value: a}]"),
		"probe handler":    container("readinessProbe: {httpGet: {port: 80}}", "readinessProbe: {tcpSocket: {port: 80}}"),
		"container port":   container("ports: [{name: web, containerPort: 80}]", "ports: [{name: web, containerPort: 81}]"),
		"volume source":    whole("v1", "Pod", "{volumes: [{name: v, emptyDir: {}}]}", "{volumes: [{name: v, secret: {secretName: s}}]}"),
		"init order":       whole("v1", "Pod", "{initContainers: [{name: a}, {name: b}]}", "{initContainers: [{name: b}, {name: a}]}"),
		"budget":           whole("policy/v1", "PodDisruptionBudget", "{minAvailable: 1}", "{maxUnavailable: 1}"),
		"selectors":        whole("v1", "Service", "{selector: {app: a}}", "{selector: {istio: b}}"),
		"port name":        whole("v1", "Service", "{ports: [{name: a, port: 1}]}", "{ports: [{name: a, port: 2}]}"),
		"unnamed ports":    whole("v1", "Service", "{ports: [{port: 1}]}", "{ports: [{port: 2}]}"),
		"number or string": whole("v1", "Service", "{ports: [{port: 1, targetPort: 80}]}", `{ports: [{port: 1, targetPort: "80"}]}`),
		"map or list":      whole("example.com/v1", "Thing", "{a: {b: c}}", "{a: [b]}"),
		"listener": whole("gateway.networking.k8s.io/v1", "Gateway",
			"{listeners: [{name: a, port: 80, protocol: HTTP}]}", "{listeners: [{name: b, port: 80, protocol: HTTP}]}"),
		"deny-all policy": whole("security.istio.io/v1", "AuthorizationPolicy", "{}", "{rules: [{}]}"),
		"policy action":   whole("security.istio.io/v1", "AuthorizationPolicy", "{action: DENY, rules: [{}]}", "{rules: [{}]}"),
		"network policy":  whole("networking.k8s.io/v1", "NetworkPolicy", "{podSelector: {}}", "{podSelector: {matchLabels: {app: a}}}"),
		"mTLS exception":  whole("security.istio.io/v1", "PeerAuthentication", "{mtls: {mode: STRICT}}", "{mtls: {mode: STRICT}, portLevelMtls: {80: {mode: DISABLE}}}"),
		"further issuer":  whole("security.istio.io/v1", "RequestAuthentication", "{}", "{jwtRules: [{issuer: a}]}"),
		"RBAC exclusion":  whole("rbac.istio.io/v1alpha1", "ClusterRbacConfig", "{}", "{exclusion: {namespaces: [a]}}"),
		"Cilium policy":   whole("cilium.io/v2", "CiliumNetworkPolicy", "{ingress: [{}]}", "{ingress: [{}], egress: [{}]}"),
		"filter scope":    whole("networking.istio.io/v1alpha3", "EnvoyFilter", "{priority: 1}", "{priority: 1, workloadSelector: {labels: {app: a}}}"),
		"node port": {
			servicesOf("spec: {ports: [{name: a, port: 1, nodePort: 30001}]}", "spec: {ports: [{name: b, port: 2, nodePort: 30001}]}"),
			"{ports: [{name: a, port: 1, nodePort: 30001}, {name: b, port: 2}]}", "{ports: [{name: a, port: 1}, {name: b, port: 2, nodePort: 30001}]}",
		},
		"reshaped version": {
			copiesOf("autoscaling/v1", "HorizontalPodAutoscaler", "spec: {targetCPUUtilizationPercentage: 80}") +
				copiesOf("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {metrics: []}"),
			"{targetCPUUtilizationPercentage: 80}", "{metrics: []}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantCodes(t, fntest.Run(t, Definition, "{}", c[0]), "merge-conflict")
			for policy, want := range map[string]string{keepFirst: c[1], keepLast: c[2]} {
				result := fntest.Run(t, Definition, "onConflict: "+policy, c[0])
				wantCodes(t, result, "merge-value-dropped")
				if got := node.Get(parse(t, result.Output), "spec"); !node.Equal(got, parse(t, want)) {
					t.Errorf("%s gives %s, want %s", policy, node.JSON(got), want)
				}
			}
		})
	}
}

func TestWarningsAndRefusals(t *testing.T) {
	const into = "---\napiVersion: v1\nkind: Service\nmetadata: {name: extra, annotations: {meshpatch.dev/merge-into: x}}\n"
	const clusters = "  annotations: {configsync.gke.io/cluster-name-selector: "
	for name, c := range map[string]struct{ input, codes string }{
		"narrowed selector":   {servicesOf("spec: {selector: {a: b}}", "spec: {selector: {a: b, c: d}}"), "merge-meaning-changed"},
		"default target port": {servicesOf("spec: {ports: [{port: 80}]}", "spec: {ports: [{port: 80, targetPort: 8080}]}"), "merge-meaning-changed"},
		"default spelled out": {servicesOf("spec: {ports: [{port: 80}]}", "spec: {type: ClusterIP, ports: [{port: 80, targetPort: 80}]}"), ""},
		"routes from anywhere": {copiesOf("gateway.networking.k8s.io/v1", "Gateway", "spec: {listeners: [{name: a}]}",
			"spec: {listeners: [{name: a, allowedRoutes: {namespaces: {from: All}}}]}"), "merge-meaning-changed"},
		"webhook turned lenient": {copiesOf(admission+"/v1", "ValidatingWebhookConfiguration", "webhooks: [{name: a}]",
			"webhooks: [{name: a, failurePolicy: Ignore, objectSelector: {matchLabels: {a: b}}}]"), "merge-meaning-changed merge-meaning-changed"},
		"unknown namespace":   {servicesOf("", "  namespace: a"), "merge-namespace-unknown"},
		"cluster in both":     {servicesOf(clusters+"'a,b'}", clusters+"'b,c'}"), "merge-clusters-overlap"},
		"every cluster":       {servicesOf("", clusters+"a}"), "merge-clusters-overlap"},
		"same clusters":       {servicesOf(clusters+"'a,b'}", clusters+"'b, a'}"), ""},
		"hook or not":         {servicesOf("", "  annotations: {argocd.argoproj.io/hook: PreSync}"), "merge-value-dropped"},
		"unknown versions":    {copiesOf("a.io/v1", "A", "spec: {a: 1}") + copiesOf("a.io/v2", "A", "spec: {b: 1}"), "merge-versions-mixed"},
		"port without a name": {servicesOf("spec: {ports: [{port: 1}]}", "spec: {ports: [{name: b, port: 2}]}"), "merge-result-invalid"},
		"stray node port":     {servicesOf("spec: {type: ClusterIP}", "spec: {ports: [{port: 1, nodePort: 30001}]}"), "merge-result-invalid"},
		"node port of a losing type": {
			servicesOf("spec: {type: ClusterIP}", "spec: {type: NodePort, ports: [{port: 1, nodePort: 30001}]}"), "merge-value-dropped merge-value-dropped",
		},
		"selector misses the pods": {
			copiesOf("apps/v1", "Deployment", "spec: {template: {metadata: {labels: {v: a}}}}", "spec: {selector: {matchLabels: {v: b}}}"), "merge-result-invalid",
		},
		"IAP port renamed": {
			servicesOf("spec: {ports: [{name: web, port: 80}]}", backend(`{"ports":{"http2":"iap"}}`, "{name: http2, port: 80}")), "merge-value-dropped merge-backend-lost",
		},
		"IAP port replaced": {
			servicesOf("spec: {ports: [{name: web, port: 80}]}", backend(`{"ports":{"81":"iap"}}`, "{name: web, port: 81}")), "merge-value-dropped merge-backend-lost",
		},
		"IAP entry shadowed": {
			servicesOf(backend(`{"ports":{"80":"iap"}}`, "{name: web, port: 80}"), backend(`{"ports":{"web":"cdn"}}`, "")), "merge-backend-lost",
		},
		"IAP default shadowed": {
			servicesOf(backend(`{"default":"iap"}`, "{name: web, port: 80}"), backend(`{"ports":{"web":"cdn"}}`, "")), "merge-meaning-changed",
		},
		"broken JSON":      {servicesOf(backend(`{"default":"a"}`, ""), backend(`{"default"`, "")), "merge-value-dropped"},
		"no target":        {into, "merge-target-unclear"},
		"two targets":      {servicesOf("  namespace: a", "  namespace: b") + into, "merge-target-unclear"},
		"unkeyed pod list": {podsOf("{tolerations: [{key: a}]}", "{tolerations: [{key: b}]}"), "merge-value-dropped"},
	} {
		t.Run(name, func(t *testing.T) {
			wantCodes(t, fntest.Run(t, Definition, "onConflict: first", c.input), strings.Fields(c.codes)...)
		})
	}
}

func TestConflictNamesTheCopyThatGaveTheValue(t *testing.T) {
	for _, input := range []string{
		copiesOf("v1", "ConfigMap", "data: {a: one}\n", "data: {b: two}\n", "data: {b: three}\n"),
		servicesOf(backend(`{"default":"one"}`, ""), backend(`{"ports":{"b":"two"}}`, ""), backend(`{"ports":{"b":"three"}}`, "")),
	} {
		result := fntest.Run(t, Definition, "{}", input)
		wantCodes(t, result, "merge-conflict")
		if text := result.Text(); !strings.Contains(text, `but "two" in input.yaml:13;`) {
			t.Errorf("want the second copy's line, 13:\n%s", text)
		}
	}
}

func TestSecretValuesStayHidden(t *testing.T) {
	body := func(value string) string {
		return "  annotations: {kubectl.kubernetes.io/last-applied-configuration: " + value + "}\nstringData: {key: " + value + "}"
	}
	for _, policy := range []string{refuse, keepFirst, keepLast} {
		text := fntest.Run(t, Definition, "onConflict: "+policy, copiesOf("v1", "Secret", body("hunter1"), body("hunter2"))).Text()
		if strings.Contains(text, "hunter") || !strings.Contains(text, "stringData.key") {
			t.Errorf("%s:\n%s", policy, text)
		}
	}
}

func TestHostAnnotationsAreTheSurvivors(t *testing.T) {
	result := fntest.Run(t, Definition, "onConflict: last", servicesOf(
		"  annotations: {internal.config.kubernetes.io/path: a.yaml}",
		"  annotations: {internal.config.kubernetes.io/path: b.yaml, config.k8s.io/id: '2', config.kubernetes.io/depends-on: db}"))
	wantCodes(t, result)
	want := parse(t, "{internal.config.kubernetes.io/path: a.yaml, config.kubernetes.io/depends-on: db}")
	if got := node.Get(parse(t, result.Output), "metadata", "annotations"); !node.Equal(got, want) {
		t.Errorf("got %s", node.JSON(got))
	}
}

func TestCheckSuggestsAConfigThatComesOutClean(t *testing.T) {
	for policy, input := range map[string]string{
		"":        servicesOf("spec: {type: NodePort}", "spec: {type: NodePort}"),
		keepFirst: servicesOf("spec: {type: NodePort}", "spec: {type: LoadBalancer}"),
	} {
		result := fntest.Check(t, Definition, input, fn.CheckOptions{})
		if !result.Failed() {
			t.Fatalf("check passed:\n%s", result.Text())
		}
		for _, finding := range result.Findings {
			if finding.Fix == nil || finding.Fix.Config.(*Config).OnConflict != policy {
				t.Fatalf("%s: want a fix with onConflict %q", finding.Message, policy)
			}
		}
		fixed := fntest.Run(t, Definition, node.JSON(node.From(result.Findings[0].Fix.Config)), input)
		wantCodes(t, fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}))
	}
}

func TestCheckSuggestsNothingThatIsUnsafeOrWouldFail(t *testing.T) {
	const web = "{name: web, port: 80}"
	for name, c := range map[string]struct{ input, codes string }{
		"policy":               {copiesOf("security.istio.io/v1", "AuthorizationPolicy", "spec: {rules: [{}]}", "spec: {}"), "merge-conflict merge-duplicate"},
		"IAP would be dropped": {servicesOf(backend(`{"default":"open"}`, web), backend(`{"default":"iap"}`, web)), "merge-conflict merge-duplicate"},
		"IAP port renamed": {
			servicesOf(backend(`{}`, web), backend(`{"ports":{"http2":"iap"}}`, "{name: http2, port: 80}")), "merge-conflict merge-backend-lost merge-duplicate",
		},
		"no target": {
			servicesOf("", "") + "---\napiVersion: v1\nkind: Service\nmetadata: {name: b, annotations: {meshpatch.dev/merge-into: c}}\n",
			"merge-target-unclear merge-duplicate",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Check(t, Definition, c.input, fn.CheckOptions{})
			wantCodes(t, result, strings.Fields(c.codes)...)
			for _, finding := range result.Findings {
				if finding.Fix != nil {
					t.Errorf("%s has a fix", finding.Rule.Code)
				}
			}
		})
	}
}

func TestLaterPolicyWithoutASpecAllowsNothing(t *testing.T) {
	input := copiesOf("security.istio.io/v1", "AuthorizationPolicy", "spec: {rules: [{}]}", "  labels: {a: b}")
	refused := fntest.Run(t, Definition, "{}", input)
	wantCodes(t, refused, "merge-conflict")
	if !strings.Contains(refused.Text(), "input.yaml:8 AuthorizationPolicy x: spec.rules is (unset) here") {
		t.Errorf("want the second copy's place:\n%s", refused.Text())
	}
	if output := fntest.Run(t, Definition, "onConflict: last", input).Output; output == "" || strings.Contains(output, "rules") {
		t.Errorf("the last copy did not win:\n%s", output)
	}
	patch := strings.Replace(input, "name: x\n  labels", "name: y\n  annotations: {meshpatch.dev/merge-into: x}\n  labels", 1)
	wantCodes(t, fntest.Run(t, Definition, "{}", patch))
}

func TestBindingTakesRoleAndSubjectsFromOneCopy(t *testing.T) {
	const admin, viewers = "roleRef: {name: admin}", "roleRef: {name: view}\nsubjects: [{name: everyone}]"
	result := fntest.Run(t, Definition, "onConflict: first", copiesOf(rbac+"/v1", "ClusterRoleBinding", admin, viewers))
	wantCodes(t, result, "merge-value-dropped", "merge-value-dropped")
	if strings.Contains(result.Output, "everyone") {
		t.Errorf("the viewers became admins:\n%s", result.Output)
	}
	wantCodes(t, fntest.Run(t, Definition, "{}", copiesOf(rbac+"/v1", "ClusterRoleBinding", viewers, "  labels: {a: b}")))
}

func TestProtocolsReachTheKeyThatGKEReads(t *testing.T) {
	output := fntest.Run(t, Definition, "{}", servicesOf(
		"  annotations: {"+alphaAppProtocolsKey+`: '{"a":"HTTP2"}'}`, "  annotations: {"+appProtocolsKey+`: '{"b":"HTTPS"}'}`)).Output
	if got := node.Text(parse(t, output), "metadata", "annotations", alphaAppProtocolsKey); got != `{"a":"HTTP2","b":"HTTPS"}` {
		t.Errorf("got %s", got)
	}
}
