# Knative's webhook pod completes both objects on the cluster: it writes the certificate
# into the Secret, and the CA bundle, the path and the real rules into the configuration.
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
      caBundle: ""
      service:
        name: webhook
        namespace: knative-serving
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
