apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod-blue
  namespace: istio-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istiod-clusterrole-blue-istio-system
  labels: {app: istiod}
rules:
  - {apiGroups: [networking.istio.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: istiod-clusterrole-blue-istio-system
  labels: {app: istiod}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: istiod-clusterrole-blue-istio-system
subjects:
  - kind: ServiceAccount
    name: istiod-blue
    namespace: istio-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-blue
  namespace: istio-system
data:
  mesh: |-
    defaultConfig:
      # Where proxies get their configuration.
      discoveryAddress: istiod-blue.istio-system.svc:15012
      holdApplicationUntilProxyStarts: true
    rootNamespace: istio-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-sidecar-injector-blue
  namespace: istio-system
data:
  values: |-
    {
      "global": {
        "istioNamespace": "istio-system",
        "meshID": "istio-system"
      },
      "revision": "blue"
    }
---
apiVersion: v1
kind: Service
metadata:
  name: istiod-blue
  namespace: istio-system
  labels:
    app: istiod
    istio.io/rev: blue
spec:
  selector:
    app: istiod
    istio.io/rev: blue
  ports:
    - {name: https-dns, port: 15012}
    - {name: https-webhook, port: 443, targetPort: 15017}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: istiod-blue
  namespace: istio-system
spec:
  selector:
    matchLabels:
      app: istiod
      istio.io/rev: blue
  template:
    metadata:
      labels:
        app: istiod
        istio: istiod
        istio.io/rev: blue
    spec:
      serviceAccountName: istiod-blue
      containers:
        - name: discovery
          image: docker.io/istio/pilot:1.22.8
          args: [discovery]
          env:
            - name: REVISION
              value: blue
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-sidecar-injector-blue
  labels: {istio.io/rev: blue}
webhooks:
  - name: rev.namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod-blue
        namespace: istio-system
        path: /inject
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    namespaceSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [blue]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator-blue-istio-system
  labels: {app: istiod, istio.io/rev: blue}
webhooks:
  - name: rev.validation.istio.io
    clientConfig:
      service:
        name: istiod-blue
        namespace: istio-system
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
    objectSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [blue]}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: stats-filter-1.14-blue
  namespace: istio-system
  labels: {istio.io/rev: blue}
spec: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istiod-default-validator
  labels: {app: istiod, istio.io/rev: blue}
webhooks:
  - name: validation.istio.io
    clientConfig:
      service:
        name: istiod-blue
        namespace: istio-system
        path: /validate
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
    failurePolicy: Ignore
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {istio.io/rev: blue}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: edge
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: blue}
      annotations:
        proxy.istio.io/config: |
          discoveryAddress: istiod-blue.istio-system.svc:15012
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod-blue.istio-system.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/edge/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio-blue, optional: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: injected
  namespace: edge
spec:
  template:
    metadata:
      labels: {sidecar.istio.io/inject: "true", istio.io/rev: blue}
    spec:
      containers: [{name: istio-proxy, image: auto}]
