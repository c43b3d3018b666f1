apiVersion: v1
kind: Service
metadata:
  name: istiod
  namespace: istio-system
  labels:
    app: istiod
    istio.io/rev: default
spec:
  selector:
    app: istiod
    istio: pilot
  ports:
    - {name: https-dns, port: 15012}
    - {name: https-webhook, port: 443, targetPort: 15017}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istiod
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: pilot
  template:
    metadata:
      labels:
        app: istiod
        istio: pilot
        istio.io/rev: default
    spec:
      serviceAccountName: istiod
      containers:
        - name: discovery
          image: docker.io/istio/pilot:1.22.8
          args: [discovery]
          env:
            - name: REVISION
              value: default
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: istio-system
data:
  mesh: |-
    defaultConfig:
      # Where proxies get their configuration.
      discoveryAddress: istiod.istio-system.svc:15012
      holdApplicationUntilProxyStarts: true
    rootNamespace: istio-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: mesh
