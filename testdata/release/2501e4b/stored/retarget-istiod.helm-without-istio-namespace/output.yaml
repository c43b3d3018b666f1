apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod
  namespace: mesh
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: istio-reader-service-account
  namespace: mesh
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istiod-clusterrole-mesh
  labels: {app: istiod}
rules:
  - {apiGroups: [networking.istio.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: istiod-clusterrole-mesh
  labels: {app: istiod}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: istiod-clusterrole-mesh
subjects:
  - kind: ServiceAccount
    name: istiod
    namespace: mesh
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio
  namespace: mesh
data:
  mesh: |-
    defaultConfig:
      # Where proxies get their configuration.
      discoveryAddress: istiod.mesh.svc:15012
      holdApplicationUntilProxyStarts: true
    rootNamespace: mesh
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-sidecar-injector
  namespace: mesh
data:
  values: |-
    {
      "global": {
        "istioNamespace": "mesh",
        "meshID": "istio-system"
      },
      "revision": ""
    }
---
apiVersion: v1
kind: Service
metadata:
  name: istiod
  namespace: mesh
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
  namespace: mesh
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
        namespace: mesh
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: stats-filter-1.14
  namespace: mesh
  labels: {istio.io/rev: default}
spec: {}
