apiVersion: v1
kind: Namespace
metadata:
  name: istio-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod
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
            - name: CA_TRUSTED_NODE_ACCOUNTS
              value: istio-system/ztunnel
      volumes:
        - name: cacerts
          secret: {secretName: cacerts, optional: true}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-sidecar-injector-mesh
  labels: {istio.io/rev: default}
webhooks:
  - name: rev.namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: mesh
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
        namespace: mesh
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
  name: istio-validator-mesh
  labels: {app: istiod, istio.io/rev: default}
webhooks:
  - name: rev.validation.istio.io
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
    objectSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [default]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-revision-tag-stable-mesh
  labels: {istio.io/rev: default, istio.io/tag: stable}
webhooks:
  - name: rev.namespace.sidecar-injector.istio.io
    clientConfig:
      service:
        name: istiod
        namespace: mesh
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
apiVersion: v1
kind: Secret
metadata:
  name: cacerts
  namespace: mesh
stringData: {ca-key.pem: not-a-key}
---
apiVersion: v1
kind: Secret
metadata:
  name: gateway-tls
  namespace: istio-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: values
  namespace: istio-system
data: {team: payments}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: istio-system
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: default}
      annotations:
        proxy.istio.io/config: |
          discoveryAddress: istiod.mesh.svc:15012
          holdApplicationUntilProxyStarts: true
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.mesh.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/istio-system/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio, optional: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: egress
  namespace: istio-system
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: default}
      annotations:
        proxy.istio.io/config: |
          holdApplicationUntilProxyStarts: false
          discoveryAddress: istiod.mesh.svc:15012
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.mesh.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/istio-system/deployments/egress
      volumes:
        - name: config-volume
          configMap: {name: istio, optional: true}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ztunnel
  namespace: istio-system
spec:
  template:
    metadata:
      labels: {app: ztunnel}
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDRESS
              value: istiod.mesh.svc:15012
            - name: XDS_ADDRESS
              value: https://istiod.mesh.svc.cluster.local:15012
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: expose-istiod
  namespace: edge
spec:
  tcp:
    - route:
        - destination: {host: istiod.istio-system.svc.cluster.local}
