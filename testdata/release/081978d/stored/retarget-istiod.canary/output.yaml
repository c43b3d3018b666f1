apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod-1-16, namespace: istio-system, labels: {app: istiod, istio.io/rev: 1-16}}
spec:
  selector: {matchLabels: {app: istiod, istio.io/rev: 1-16}}
  template:
    metadata: {labels: {app: istiod, istio.io/rev: 1-16}}
    spec: {containers: [{name: discovery, image: "istio/pilot:1.16.0"}]}
---
apiVersion: v1
kind: Service
metadata: {name: istiod-1-16, namespace: istio-system, labels: {app: istiod, istio.io/rev: 1-16}}
spec: {selector: {app: istiod, istio.io/rev: 1-16}, ports: [{name: https-dns, port: 15012}]}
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
kind: Namespace
metadata: {name: shop, labels: {istio.io/rev: 1-30}}
---
apiVersion: v1
kind: Namespace
metadata: {name: billing, labels: {istio.io/rev: 1-30}}
