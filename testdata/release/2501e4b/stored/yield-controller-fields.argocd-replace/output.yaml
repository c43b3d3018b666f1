apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: webhook.serving.knative.dev
webhooks:
- name: webhook.serving.knative.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: webhook, namespace: knative-serving}
  rules:
  - apiGroups: [serving.knative.dev]
    apiVersions: ["*"]
    operations: [CREATE, UPDATE]
    resources: [services]
---
apiVersion: v1
kind: Secret
metadata:
  name: webhook-certs
  namespace: knative-serving
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knative-serving-admin
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {serving.knative.dev/controller: "true"}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mesh
  namespace: argocd
spec:
  project: default
  destination: {name: in-cluster}
  syncPolicy:
    syncOptions: [Replace=true, RespectIgnoreDifferences=true]
  ignoreDifferences:
  - group: admissionregistration.k8s.io
    kind: MutatingWebhookConfiguration
    name: webhook.serving.knative.dev
    jqPathExpressions:
    - .webhooks[]? | select(.name == "webhook.serving.knative.dev") | .rules
    - .webhooks[]? | select(.name == "webhook.serving.knative.dev") | .clientConfig.caBundle
    - .webhooks[]? | select(.name == "webhook.serving.knative.dev") | .clientConfig.service.path
    - .webhooks[]? | select(.name == "webhook.serving.knative.dev") | .namespaceSelector
    - .webhooks[]? | select(.name == "webhook.serving.knative.dev") | .reinvocationPolicy
  - kind: Secret
    name: webhook-certs
    namespace: knative-serving
    jqPathExpressions:
    - .data."server-key.pem"
    - .data."server-cert.pem"
    - .data."ca-cert.pem"
  - group: rbac.authorization.k8s.io
    kind: ClusterRole
    name: knative-serving-admin
    jqPathExpressions:
    - .rules
