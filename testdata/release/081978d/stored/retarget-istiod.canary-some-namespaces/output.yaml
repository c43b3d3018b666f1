apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system, labels: {app: istiod, istio.io/rev: default}}
spec:
  selector: {matchLabels: {app: istiod, istio.io/rev: default}}
  template:
    metadata: {labels: {app: istiod, istio.io/rev: default}}
    spec: {containers: [{name: discovery, image: "istio/pilot:1.28.0"}]}
---
apiVersion: v1
kind: Service
metadata: {name: istiod, namespace: istio-system, labels: {app: istiod, istio.io/rev: default}}
spec: {selector: {app: istiod, istio.io/rev: default}, ports: [{name: https-dns, port: 15012}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod-1-30, namespace: istio-system, labels: {app: istiod, istio.io/rev: 1-30}}
spec:
  selector: {matchLabels: {app: istiod, istio.io/rev: 1-30}}
  template:
    metadata: {labels: {app: istiod, istio.io/rev: 1-30}}
    spec: {containers: [{name: discovery, image: "istio/pilot:1.30.0"}]}
---
apiVersion: v1
kind: Service
metadata: {name: istiod-1-30, namespace: istio-system, labels: {app: istiod, istio.io/rev: 1-30}}
spec: {selector: {app: istiod, istio.io/rev: 1-30}, ports: [{name: https-dns, port: 15012}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system, labels: {istio.io/rev: default}}
data:
  mesh: |
    defaultConfig: {discoveryAddress: "istiod.istio-system.svc:15012"}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {istio.io/rev: 1-30}}
---
apiVersion: v1
kind: Namespace
metadata: {name: billing, labels: {istio-injection: enabled}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger, namespace: billing}
spec:
  template:
    metadata: {labels: {istio.io/rev: default}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: door, namespace: shop, labels: {istio.io/rev: 1-30}}
spec: {gatewayClassName: istio}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: injected-gateway, namespace: istio-system}
spec:
  template:
    metadata: {labels: {sidecar.istio.io/inject: "true", istio.io/rev: 1-30}}
    spec: {containers: [{name: istio-proxy, image: auto}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: rendered-gateway, namespace: istio-system}
spec:
  template:
    metadata: {labels: {istio.io/rev: 1-30, sidecar.istio.io/inject: "false"}}
    spec:
      containers:
      - name: istio-proxy
        image: istio/proxyv2:1.28.0
        env: [{name: CA_ADDR, value: "istiod-1-30.istio-system.svc:15012"}]
      volumes: [{name: config-volume, configMap: {name: istio-1-30}}]
