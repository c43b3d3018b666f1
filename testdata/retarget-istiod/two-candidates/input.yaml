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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istiod-canary
  namespace: istio-system
spec:
  selector:
    matchLabels:
      app: istiod
      istio.io/rev: canary
  template:
    metadata:
      labels:
        app: istiod
        istio: istiod
        istio.io/rev: canary
    spec:
      serviceAccountName: istiod-canary
      containers:
        - name: discovery
          image: docker.io/istio/pilot:1.22.8
          args: [discovery]
          env:
            - name: REVISION
              value: canary
