package lab

import (
	"fmt"
	"strings"
)

// Minor is the Istio that the lab speaks for. A test holds it to the lab's own word.
const Minor = 31

// Suite returns a document of kind Test. The spec holds its other fields, and both it and the cases are in YAML's flow style.
func Suite(spec string, cases ...string) string {
	if spec != "" {
		spec += ", "
	}
	return fmt.Sprintf("---\n{apiVersion: meshpatch.dev/v1alpha1, kind: Test, metadata: {name: test}, spec: {%scases: [\n  %s]}}\n", spec, strings.Join(cases, ",\n  "))
}

// Gateway is a Deployment of the default ingress gateway, with a server for every host on port 80.
const Gateway = `apiVersion: apps/v1
kind: Deployment
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  template:
    metadata: {labels: {app: istio-ingressgateway, istio: ingressgateway}}
    spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}
---
apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  ports: [{name: http2, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: web}
spec:
  selector: {istio: ingressgateway}
  servers: [{hosts: ["*"], port: {name: http, number: 80, protocol: HTTP}}]
`

// App is the host of the Service behind Routes.
const App = "app.web.svc.cluster.local"

// Routes sends every request of Gateway to App.
const Routes = `apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: app, namespace: web}
spec:
  hosts: ["*"]
  gateways: [public]
  http: [{name: app, route: [{destination: {host: app}}]}]
`
