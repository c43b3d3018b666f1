apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: webhook.serving.knative.dev
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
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
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: knative-serving-admin
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {serving.knative.dev/controller: "true"}
