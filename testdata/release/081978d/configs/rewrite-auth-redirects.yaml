# yaml-language-server: $schema=../schemas/rewrite-auth-redirects.json
apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  # The generated EnvoyFilter is named after the config: meshpatch-auth-redirects-api.
  name: api
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # What an API client gets in place of the login redirect: 400 to 499.
  status: 401
  # The www-authenticate header. With 401 the default is Bearer.
  # challenge: Bearer realm="models"

  # A request with one of these headers comes from an API client. The default is authorization.
  # clientHeaders: [authorization, x-api-key]
  # Or, for hosts and paths that no browser logs in to:
  # allClients: true

  # Also rewrite oauth2-proxy's sign-in page, a 403 that it sends in place of a redirect.
  # signInPages: true
  # Filters whose redirects are not logins. Lua filters beside an ext_authz filter are found without this.
  # keepFrom: [example.trailing-slash]

  # Without targets, hosts or pathPrefix: every host of the gateway.
  # targets:
  # - {kind: InferenceService}
  # hosts: [api.example.com]
  # pathPrefix: /v1

  # Several gateways: all, or a list of NAMESPACE/NAME.
  # gateways: [all]
  # Or the gateway's pods, if the input does not hold the ingress gateway.
  # gateway:
  #   namespace: istio-system
  #   selector: {istio: ingressgateway}
