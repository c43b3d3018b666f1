# yaml-language-server: $schema=../schemas/set-request-headers.json
apiVersion: meshpatch.dev/v1alpha1
kind: SetRequestHeaders
metadata:
  # A generated EnvoyFilter is named after the config and the gateway: meshpatch-request-headers-identity-GATEWAY.
  name: identity
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # Every request of every ingress gateway, before any auth filter. Or list some, as NAMESPACE/NAME.
  # Without this, targets or hosts, every route is edited instead, which acts after the auth filters.
  gateways: [all]
  # A client's own value goes. The one that an auth filter adds stays.
  remove:
  - x-auth-request-user
  - x-auth-request-email
  # set:
  #   x-edge: public
  # setIfAbsent:
  #   accept-language: en

  # The Istio version, if the input does not hold istiod or the gateway's image.
  # version: "1.24"
