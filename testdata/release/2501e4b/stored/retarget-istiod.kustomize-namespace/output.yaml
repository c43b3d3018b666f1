apiVersion: v1
kind: ServiceAccount
metadata:
  name: istiod
  namespace: mesh
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istiod-clusterrole-istio-system
  labels: {app: istiod}
rules:
  - {apiGroups: [networking.istio.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: istiod-clusterrole-istio-system
  labels: {app: istiod}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: istiod-clusterrole-istio-system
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
              value: mesh/ztunnel
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: mesh
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: default}
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.mesh.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/mesh/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio, optional: true}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ztunnel
  namespace: mesh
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
