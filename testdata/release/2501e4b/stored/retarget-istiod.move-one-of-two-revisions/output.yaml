apiVersion: v1
kind: ServiceAccount
metadata:
  name: istio-reader-service-account
  namespace: istio-system
---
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istiod-default-validator
  labels: {app: istiod, istio.io/rev: default}
webhooks:
  - name: validation.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: istio-system
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod-canary
  namespace: mesh
---
apiVersion: v1
kind: Service
metadata:
  name: istiod-canary
  namespace: mesh
  labels:
    app: istiod
    istio.io/rev: canary
spec:
  selector:
    app: istiod
    istio.io/rev: canary
  ports:
    - {name: https-dns, port: 15012}
    - {name: https-webhook, port: 443, targetPort: 15017}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istiod-canary
  namespace: mesh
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-canary-mesh
  labels: {app: istiod, istio.io/rev: canary}
webhooks:
  - name: rev.validation.istio.io
    clientConfig:
      service:
        name: istiod-canary
        namespace: mesh
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
    objectSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [canary]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: edge
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: default}
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.istio-system.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/edge/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio, optional: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: canary
  namespace: edge
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: canary}
      annotations:
        proxy.istio.io/config: |
          discoveryAddress: istiod-canary.mesh.svc:15012
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod-canary.mesh.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/edge/deployments/canary
      volumes:
        - name: config-volume
          configMap: {name: istio-canary, optional: true}
