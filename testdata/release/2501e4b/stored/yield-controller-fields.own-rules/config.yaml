apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: own-rules
spec:
  applier: argocd
  rules:
  - kind: Service
    labels: {app: web}
    fields: ["metadata.annotations[example.com/address]"]
    writer: the DNS controller
  - group: apps
    kind: Deployment
    name: web-*
    fields:
    - spec.template.spec.containers[name=app].image
    - spec.pasued
    action: ignore
    writer: the image updater
  - kind: ClusterRole
    fields: [rules]
    action: keep
