apiVersion: v1
kind: Service
metadata:
  name: web
  labels: {app: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-blue
  namespace: apps
spec:
  template:
    spec:
      containers:
      - {name: logs, image: logs}
      - {name: app, image: app}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knative-serving-admin
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {serving.knative.dev/controller: "true"}
rules: []
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mesh
  namespace: argocd
spec:
  project: default
  destination: {name: in-cluster}
  ignoreDifferences:
  - group: apps
    kind: Deployment
    name: web-blue
    namespace: apps
    jqPathExpressions:
    - .spec.template.spec.containers[]? | select(.name == "app") | .image
  syncPolicy:
    syncOptions:
    - RespectIgnoreDifferences=true
