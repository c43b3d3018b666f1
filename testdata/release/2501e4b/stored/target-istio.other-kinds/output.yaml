apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod-canary, namespace: istio-system, labels: {istio.io/rev: canary}}
spec:
  template:
    spec:
      containers: [{name: discovery, image: "istio/pilot:1.22.8"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system, labels: {istio.io/rev: default}}
spec:
  template:
    spec:
      containers: [{name: discovery, image: "istio/pilot:1.16.2"}]
---
apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata: {name: deny-all, namespace: web}
spec: {}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: shop, namespace: web}
spec:
  hosts: [shop]
  http:
    - route:
        - destination: {host: shop}
          headers:
            response:
              remove:
                - server
      headers:
        request:
          add:
            x-team: shop
