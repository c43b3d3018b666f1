package cluster

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
)

const outsideService = `apiVersion: v1
kind: Service
metadata: {name: outside, namespace: egress}
spec: {type: ExternalName, externalName: 127.0.0.1}
---
`

const outsideWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: outside}
webhooks:
- name: outside.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: egress}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  clientConfig: `

const outsideAPI = `apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.outside.example.com}
spec:
  group: outside.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: outside, namespace: egress, port: %d}`

// The target of each call is a loopback listener of the test's own, which must never hear from the server.
func TestServerCannotCallOut(t *testing.T) {
	s := server(t)
	s.Namespace(t, "egress")
	for name, manifests := range map[string]string{
		"webhook by URL":     outsideWebhook + `{url: "https://127.0.0.1:%d"}`,
		"webhook by Service": outsideService + outsideWebhook + `{service: {name: outside, namespace: egress, port: %d}}`,
		"aggregated API":     outsideService + outsideAPI,
	} {
		t.Run(name, func(t *testing.T) {
			var connections atomic.Int32
			target := httptest.NewUnstartedServer(http.NotFoundHandler())
			target.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
			target.Start()
			defer target.Close()
			address := target.Listener.Addr().(*net.TCPAddr)

			manifests := fmt.Sprintf(manifests, address.Port)
			s.Must(t, manifests, "create", "-f", "-")
			defer s.Must(t, manifests, "delete", "-f", "-")
			apiserver.Eventually(t, "the server tries the call", func() bool {
				s.Kubectl(t, "", "create", "configmap", "probe", "-n", "egress", "--dry-run=server")
				return connections.Load() > 0 || slices.Contains(s.Refused(), address.String())
			})
			if connections.Load() > 0 {
				t.Error("the server reached the target")
			}
		})
	}
}

func TestServerKnowsIstio(t *testing.T) {
	s := server(t)
	s.InstallIstioCRDs(t)
	const filter = "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: probe}\nspec: {configPatches: [{applyTo: %s}]}"
	s.Must(t, fmt.Sprintf(filter, "HTTP_FILTER"), "create", "--dry-run=server", "-f", "-")
	if s.Kubectl(t, fmt.Sprintf(filter, "NOWHERE"), "create", "--dry-run=server", "-f", "-").ExitCode == 0 {
		t.Error("the server accepted an EnvoyFilter that breaks Istio's schema")
	}
}
