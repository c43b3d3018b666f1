# yaml-language-server: $schema=../schemas/pipeline.json
# Runs several functions in order, over one parse. After an error in any step, nothing is changed.
apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: platform
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  steps:
  # First, so that the other steps see each resource once.
  - kind: MergeDuplicates

  - kind: EnableIAP
    spec:
      ports: [http2]

  - kind: SetResponseHeaders
    spec:
      set:
        x-frame-options: DENY

  # Without a version, it takes that of the istiod in the input.
  - kind: TargetIstio

  - kind: YieldControllerFields
