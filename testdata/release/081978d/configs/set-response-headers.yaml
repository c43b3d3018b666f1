# yaml-language-server: $schema=../schemas/set-response-headers.json
apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  # A generated EnvoyFilter is named after the config: meshpatch-response-headers-security.
  name: security
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # Overwrites any value that the response has. Values are plain text: % needs no escaping.
  set:
    x-frame-options: DENY
    x-content-type-options: nosniff
  # Goes beside any value that the response has.
  # add:
  #   vary: Origin
  remove:
  - x-powered-by

  # For every response of whole gateways, see security-headers.yaml.
  # Without gateways, targets, hosts or pathPrefix: every HTTP route of every VirtualService and HTTPRoute.
  # targets:
  # - {kind: VirtualService, name: shop, namespace: web, routes: [checkout]}
  # - {kind: HTTPRoute, labels: {team: web}}
  # These get a filter on the gateway, which their controllers cannot undo:
  # - {kind: InferenceService, name: iris}
  # - {kind: Service, name: hello} # a Knative Service

  # So do plain hosts and paths.
  # hosts: [api.example.com, "*.models.example.com", example.com/serving/models/iris]
  # pathPrefix: /v1

  # The gateway's pods, if the input does not hold the ingress gateway.
  # gateway:
  #   namespace: istio-system
  #   selector: {istio: ingressgateway}

  # Lets a target match nothing.
  # optional: true
