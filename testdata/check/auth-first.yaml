# The fault in the auth filter is read last, and must be printed first.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: carts
  annotations: {cert-manager.io/inject-ca-from: shop/webhook}
webhooks:
- name: carts.example.com
  clientConfig:
    caBundle: ""
    service: {name: webhook, namespace: shop}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: orders
  annotations: {cert-manager.io/inject-ca-from: shop/webhook}
webhooks:
- name: orders.example.com
  clientConfig:
    caBundle: ""
    service: {name: webhook, namespace: shop}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: prices
  annotations: {cert-manager.io/inject-ca-from: shop/webhook}
webhooks:
- name: prices.example.com
  clientConfig:
    caBundle: ""
    service: {name: webhook, namespace: shop}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: users
  annotations: {cert-manager.io/inject-ca-from: shop/webhook}
webhooks:
- name: users.example.com
  clientConfig:
    caBundle: ""
    service: {name: webhook, namespace: shop}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: stamp, namespace: shop}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: SIDECAR_INBOUND}
    patch:
      operation: INSERT_FIRST
      value:
        name: stamp
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_request(handle)
              handle:headers():add("x-seen", json.encode({}))
            end
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: gate, namespace: shop}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: SIDECAR_INBOUND}
    patch:
      operation: INSERT_FIRST
      value:
        name: gate
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_request(handle)
              local reply = handle:httpCall("outbound|80||keys.shop.svc.cluster.local", "/check", "", 500)
              if reply[":status"] ~= "200" then handle:respond({[":status"] = "403"}, "") end
            end
