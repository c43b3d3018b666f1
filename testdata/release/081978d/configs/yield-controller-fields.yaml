# yaml-language-server: $schema=../schemas/yield-controller-fields.json
# Leaves to controllers the fields that they write. Every field is optional.
apiVersion: meshpatch.dev/v1alpha1
kind: YieldControllerFields
metadata:
  name: yield-controller-fields
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # kubectl (also for Helm and kpt live), argocd, flux or configsync.
  applier: kubectl
  # keep ships Istio's validators with failurePolicy Ignore, which a first install needs.
  # fail ships what istiod sets once it runs, so that a second apply changes nothing.
  istioFailurePolicy: keep
  # With several Argo CD Applications in the input, or for Flux: which one gets the ignore rules.
  # applications: [istio]
  # Flux and Config Sync: never update a webhook configuration with a field that cannot be dropped.
  # freeze: true
  # The applier replaces whole objects, so protect the fields that the manifests leave out too.
  # createOnly: true
  # Fields that your own controllers write:
  # rules:
  #   - kind: ValidatingWebhookConfiguration
  #     name: spark-operator-*
  #     fields: ["webhooks[*].clientConfig.caBundle"]
  #     action: drop-empty
  #     writer: the Spark operator
