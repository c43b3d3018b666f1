apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: injected
  annotations:
    cert-manager.io/inject-ca-from: apps/serving-cert
webhooks:
- name: placeholder.example.com
  clientConfig:
    service: {name: webhook, namespace: apps}
- name: real.example.com
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t
    service: {name: webhook, namespace: apps}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: no-known-writer
webhooks:
- name: other.example.com
  clientConfig:
    caBundle: ""
    service: {name: other, namespace: apps}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.example.com
  annotations:
    cert-manager.io/inject-ca-from-secret: apps/serving-ca
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service: {name: webhook, namespace: apps}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.metrics.example.com
  annotations:
    cert-manager.io/inject-apiserver-ca: "true"
spec:
  group: metrics.example.com
