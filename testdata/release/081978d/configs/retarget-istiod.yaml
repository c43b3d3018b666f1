# yaml-language-server: $schema=../schemas/retarget-istiod.json
# Points webhooks, proxies and RBAC at the right istiod.
apiVersion: meshpatch.dev/v1alpha1
kind: RetargetIstiod
metadata:
  name: control-plane
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # Leave this out to mean the istiod in the input. If it differs from that one, the control plane moves.
  istiod:
    namespace: istio-system
    revision: default
  # With several revisions in the input: the one to move, or to point away from.
  # from: canary
  # Left out, the root namespace follows istiod, unless that would change the reach of a policy.
  # rootNamespace: istio-config
  # With --live: emit a corrected copy of each stale webhook configuration.
  # adoptStale: true
  # Succeed on an input that has nothing to do with istiod.
  # optional: true
