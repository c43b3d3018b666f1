apiVersion: v1
kind: Service
metadata:
  name: istiod
  namespace: kubeflow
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
  namespace: kubeflow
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
  namespace: kubeflow
data:
  mesh: |-
    defaultConfig:
      # Where proxies get their configuration.
      discoveryAddress: istiod.kubeflow.svc:15012
      holdApplicationUntilProxyStarts: true
    rootNamespace: kubeflow-dev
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
        namespace: kubeflow
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-canary-kubeflow-dev
  labels: {app: istiod, istio.io/rev: canary}
webhooks:
  - name: rev.validation.istio.io
    clientConfig:
      service:
        name: istiod-canary
        namespace: kubeflow-dev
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-revision-tag-stable
  labels: {istio.io/rev: default, istio.io/tag: stable}
webhooks:
  - name: rev.namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: kubeflow-dev
        path: /inject
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    namespaceSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [stable]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-remote
webhooks:
  - name: validation.istio.io
    clientConfig: {url: "https://istiod.example.com:15017/validate"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: net-istio
webhooks:
  - name: config.webhook.istio.networking.internal.knative.dev
    clientConfig:
      service: {name: istiod, namespace: kubeflow-dev}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remote-gateway
  namespace: kubeflow-dev
spec:
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.example.com:15012
            - name: TEAM
              value: kubeflow-dev
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: external-mesh
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
  - kind: ServiceAccount
    name: istiod
    namespace: external-istiod
