package retargetistiod

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func resource(apiVersion, kind, namespace, name, body string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %q}\n%s\n", apiVersion, kind, name, namespace, body)
}

func proxy(namespace, env string) string {
	return resource("apps/v1", "Deployment", namespace, "ingress", `spec:
  template:
    spec:
      containers: [{name: istio-proxy, env: [{name: CA_ADDR, value: "istiod.old.svc:15012"}`+env+`]}]
      volumes: [{configMap: {name: istio}}]`)
}

func TestProxiesDoNotFallBackToIstioSystem(t *testing.T) {
	const stated = "discoveryAddress: istiod.mesh.svc:15012"
	ownMesh := resource("v1", "ConfigMap", "edge", "istio", `data: {mesh: "defaultConfig: {discoveryAddress: 'istiod.example.com:443'}"}`)
	for name, test := range map[string]struct {
		target, input string
		want          bool
	}{
		"in another namespace":      {"mesh", proxy("edge", ""), true},
		"with other settings":       {"mesh", proxy("edge", `, {name: PROXY_CONFIG, value: "{}"}`), true},
		"with another CA":           {"mesh", istiodService("istio-system", "istiod") + strings.Replace(proxy("edge", ""), "istiod.old", "csr.certs", 1), true},
		"beside the mesh config":    {"mesh", proxy("mesh", ""), false},
		"with its own address":      {"mesh", proxy("edge", `, {name: PROXY_CONFIG, value: "discoveryAddress: xds.example.com:443"}`), false},
		"with its own mesh config":  {"mesh", proxy("edge", "") + ownMesh, false},
		"istiod is the built-in":    {"istio-system", proxy("edge", ""), false},
		"mesh config that omits it": {"mesh", istiodService("istio-system", "istiod") + resource("v1", "ConfigMap", "istio-system", "istio", "data:\n  mesh: |\n    trustDomain: a"), true},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Run(t, Definition, "istiod: {namespace: "+test.target+"}", test.input)
			if result.Failed() || strings.Contains(result.Output, stated) != test.want ||
				!test.want && strings.Contains(result.Output, mesh.ProxyConfigAnnotation) {
				t.Errorf("want a new address: %t\n%s%s", test.want, result.Text(), result.Output)
			}
		})
	}
}

func TestWhatStaysBehindIsReported(t *testing.T) {
	const rbac, networking = rbacGroup + "/v1", "networking.k8s.io/v1"
	network := func(namespace, spec string) string {
		return resource(networking, networkPolicy, namespace, "own", "spec: "+spec)
	}
	ambient := strings.Replace(pilot("istiod"), "image: pilot", "image: pilot, env: [{name: CA_TRUSTED_NODE_ACCOUNTS, value: mesh/ztunnel}, {name: PILOT_ENABLE_AMBIENT, value: 'true'}]", 1)
	blanket := network("new", "{podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}")
	for name, test := range map[string]struct{ input, want string }{
		"host after a repair": {validator("old", "istiod") + resource("v1", "ConfigMap", "a", "a", "data: {a: istiod.old.svc}"), mentionLeft.Code},
		"host of another":     {resource("v1", "ConfigMap", "a", "a", "data: {a: istiod.old.svc}"), ""},
		"reader as a user": {
			resource("v1", serviceAccount, "mesh", sharedAccounts[0], "") +
				resource(rbac, "ClusterRoleBinding", "", "own", `subjects: [{kind: User, name: "system:serviceaccount:mesh:`+sharedAccounts[0]+`"}]`), mentionLeft.Code,
		},
		"blanket policy":        {blanket, isolated.Code},
		"blanket with a hole":   {blanket + network("new", "{podSelector: {matchLabels: {app: istiod}}, ingress: [{}]}"), ""},
		"blanket that admits":   {network("new", "{podSelector: {}, ingress: [{}]}"), ""},
		"policy of other pods":  {network("new", "{podSelector: {matchLabels: {app: web}}}"), ""},
		"egress to istiod":      {network("app", "{egress: [{ports: [{port: 15012}], to: [{namespaceSelector: {matchLabels: {name: mesh}}}]}]}"), neighbourLeft.Code},
		"egress to anywhere":    {network("app", "{egress: [{ports: [{port: 15012}]}]}"), ""},
		"guard of istiod":       {network("mesh", "{podSelector: {matchLabels: {istio: pilot}}}"), neighbourLeft.Code},
		"CA from cert-manager":  {resource("cert-manager.io/v1", "Certificate", "mesh", "ca", "spec: {secretName: cacerts}"), neighbourLeft.Code},
		"CA from a vault":       {resource("external-secrets.io/v1", "ExternalSecret", "mesh", "cacerts", ""), neighbourLeft.Code},
		"binding left by Role":  {resource(rbac, "Role", "mesh", "istiod", "") + resource(rbac, "RoleBinding", "mesh", "own", "roleRef: {kind: Role, name: istiod}"), bindingDisturbed.Code},
		"Role left by binding":  {resource(rbac, "RoleBinding", "mesh", "istiod", "roleRef: {kind: Role, name: own}"), bindingDisturbed.Code},
		"ztunnel unseen":        {ambient, ztunnelAssumed.Code},
		"ztunnel not in use":    {strings.Replace(ambient, "true", "false", 1), ""},
		"ztunnel at the target": {ambient + resource("apps/v1", "DaemonSet", "new", "ztunnel", ""), ""},
		"roleRef is immutable": {
			resource(rbac, "ClusterRole", "", "istiod-clusterrole-mesh", "") +
				resource(rbac, "ClusterRoleBinding", "", "own", "roleRef: {kind: ClusterRole, name: istiod-clusterrole-mesh}"), bindingDisturbed.Code,
		},
		"filter named as the charts'": {meshConfig("rootNamespace: mesh") + resource("networking.istio.io/v1alpha3", "EnvoyFilter", "mesh", "stats-filter-1.14-own", ""), rootKept.Code},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Run(t, Definition, "istiod: {namespace: new}", meshInstall+test.input)
			warnings := slices.DeleteFunc(result.Findings.Problems(), func(f *fn.Finding) bool { return f.Rule == orphaned })
			if result.Findings = warnings; result.Failed() {
				t.Fatal(result.Text())
			}
			wantCodes(t, result, test.want)
		})
	}
}

func TestDeleteIsAdvisedOnlyForWhatIsDead(t *testing.T) {
	namespace := func(name string) string { return resource("v1", "Namespace", "", name, "") }
	namespaces := namespace("default") + namespace("mesh") + namespace("old")
	injector := func(name, namespace string) string { return webhook(mutating, name, namespace, "istiod") }
	beside := func(name, namespace string) string {
		return validator("old", "istiod") + "- name: " + name + "\n  clientConfig: {service: {namespace: " + namespace + ", name: istiod}}\n"
	}
	running := meshInstall + istiodService("old", "istiod")
	for name, test := range map[string]struct{ input, live, code, command string }{
		"one namespace dumped":   {"", meshInstall + namespaces + validator("old", "istiod"), webhookSuspect.Code, "if that Service is gone:"},
		"all namespaces dumped":  {"", meshInstall + istiodService("default", "kubernetes") + namespaces + validator("old", "istiod"), webhookStale.Code, "kubectl delete"},
		"beside a healthy entry": {"", meshInstall + beside("rev.validation.istio.io", "mesh"), webhookStale.Code, "kubectl edit"},
		"beside another product": {"", meshInstall + beside("policy.example.com", "other"), webhookStale.Code, "kubectl edit"},
		"beside a stale entry":   {"", meshInstall + beside("rev.validation.istio.io", "older"), webhookStale.Code, "kubectl delete"},
		"a tag":                  {"", meshInstall + injector("istio-revision-tag-prod", "old"), webhookStale.Code, "istioctl tag set"},
		"two running injectors":  {injector("a", "mesh"), running + injector("b", "old"), injectorDuplicate.Code, "uninstall one"},
		"two in the cluster":     {"", running + injector("a", "old") + injector("b", "mesh"), injectorDuplicate.Code, "uninstall one"},
		"a renamed injector":     {injector("a", "mesh"), meshInstall + injector("b", "mesh"), injectorDuplicate.Code, "kubectl delete mutatingwebhookconfiguration b"},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Run(t, Definition, "{}", meshInstall+test.input, live(test.live)...)
			if wantCodes(t, result, test.code); !strings.Contains(result.Text(), test.command) {
				t.Errorf("the advice lacks %q:\n%s", test.command, result.Text())
			}
		})
	}
}

func TestAdoptionSparesAHealthyEntry(t *testing.T) {
	snapshot := istiodService("other", "istiod-canary") + validator("old", "istiod") +
		"- name: rev.validation.istio.io\n  clientConfig: {service: {namespace: other, name: istiod-canary}}\n"
	result := fntest.Run(t, Definition, "adoptStale: true", meshInstall, live(snapshot)...)
	if !strings.Contains(result.Output, "istiod-canary") || strings.Contains(result.Output, "old") {
		t.Errorf("only the stale entry should change:\n%s%s", result.Text(), result.Output)
	}
}

func TestMoveSparesWhatALiveRevisionShares(t *testing.T) {
	shared := resource(rbacGroup+"/v1", "ClusterRole", "", "istio-reader-mesh", "")
	result := fntest.Run(t, Definition, "istiod: {namespace: new}", meshInstall+shared, live(meshInstall+istiodService("mesh", "istiod-canary"))...)
	if !strings.Contains(result.Output, shared) || strings.Contains(result.Text(), "kubectl delete") {
		t.Errorf("the role should stay:\n%s%s", result.Text(), result.Output)
	}
}
