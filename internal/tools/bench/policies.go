package main

// meshOfPolicies gives each workload a route with CORS settings, a policy on the gateway, and three of its own.
// The selector of one of those is a near miss.
func meshOfPolicies(size int) string {
	return `apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio-injection: enabled}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: shop}
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default, namespace: shop}
spec: {mtls: {mode: STRICT}}
` + repeat(size, `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-#, namespace: shop}
spec:
  template:
    metadata: {labels: {app: app-#}}
    spec: {serviceAccountName: app-#, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Service
metadata: {name: app-#, namespace: shop}
spec: {selector: {app: app-#}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: app-#, namespace: shop}
spec:
  parentRefs: [{name: public}]
  hostnames: [app-#.example.com]
  rules: [{backendRefs: [{name: app-#, port: 80}], filters: [{type: CORS, cors: {allowOrigins: ["https://example.com"]}}]}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: host-#, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  rules: [{to: [{operation: {hosts: [app-#.example.com]}}]}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: app-#, namespace: shop}
spec:
  selector: {matchLabels: {app: app-#}}
  jwtRules: [{issuer: "https://id.example.com"}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: app-#, namespace: shop}
spec:
  selector: {matchLabels: {app: app-#}}
  rules:
  - from: [{source: {principals: [cluster.local/ns/shop/sa/app-#], requestPrincipals: ["https://id.example.com/*"]}}]
    to: [{operation: {ports: ["8080"]}}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: typo-#, namespace: shop}
spec:
  selector: {matchLabels: {app: apq-#}}
`)
}
