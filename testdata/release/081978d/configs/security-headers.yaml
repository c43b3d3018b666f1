# yaml-language-server: $schema=../schemas/set-response-headers.json
apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: security
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # Every response of every ingress gateway. Or list some, as NAMESPACE/NAME.
  gateways: [all]
  set:
    # For a year, browsers refuse plain HTTP to a host that sent this over HTTPS.
    # Add "; includeSubDomains" once every subdomain has a certificate.
    strict-transport-security: max-age=31536000
    x-content-type-options: nosniff
  # An application that sends its own value keeps it.
  setIfAbsent:
    # This blocks inline scripts and styles, and anything from another origin. To see what would
    # break first, name the header content-security-policy-report-only.
    content-security-policy: default-src 'self'; object-src 'none'; base-uri 'self'; frame-ancestors 'self'
    x-frame-options: SAMEORIGIN
    referrer-policy: strict-origin-when-cross-origin
  remove:
  - x-powered-by
