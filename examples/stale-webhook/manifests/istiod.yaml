# A control plane in the namespace kubeflow, cut down to the fields that refer to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod
  namespace: kubeflow
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istiod-clusterrole-kubeflow
  labels: {app: istiod}
rules:
  - {apiGroups: [networking.istio.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: istiod-clusterrole-kubeflow
  labels: {app: istiod}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: istiod-clusterrole-kubeflow
subjects:
  - kind: ServiceAccount
    name: istiod
    namespace: kubeflow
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
    rootNamespace: kubeflow
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-sidecar-injector
  namespace: kubeflow
data:
  values: |-
    {
      "global": {
        "istioNamespace": "kubeflow",
        "meshID": "kubeflow"
      },
      "revision": ""
    }
---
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-sidecar-injector-kubeflow
  labels: {istio.io/rev: default}
webhooks:
  - name: rev.namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: kubeflow
        path: /inject
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    namespaceSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [default]}
  - name: namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: kubeflow
        path: /inject
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    namespaceSelector:
      matchExpressions:
        - {key: istio-injection, operator: In, values: [enabled]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-kubeflow
  labels: {app: istiod, istio.io/rev: default}
webhooks:
  - name: rev.validation.istio.io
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
    objectSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [default]}
