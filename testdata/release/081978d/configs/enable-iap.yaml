# yaml-language-server: $schema=../schemas/enable-iap.json
# Puts the Istio ingress gateway behind Identity-Aware Proxy on GKE.
apiVersion: meshpatch.dev/v1alpha1
kind: EnableIAP
metadata:
  name: iap
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  # The Service ports that your Ingress uses, by name or number. Leave it out to set the default for all.
  ports: [http2]

  # The BackendConfig that turns IAP on, in the Service's namespace.
  backendConfig: iap-backendconfig

  # Needed only if the input has several ingress gateways.
  # service:
  #   name: istio-ingressgateway
  #   namespace: istio-system

  # Write the BackendConfig too, with a health check that reaches the pods through NEGs.
  # generate: true
  # neg: true

  # Your own OAuth client, in a Secret with the keys client_id and client_secret.
  # oauthSecret: iap-client

  # Once the load balancer exists: make the gateway demand IAP's token on these ports.
  # audience: /projects/123456789012/global/backendServices/1234567890123456789
