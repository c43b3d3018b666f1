apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: waypoint}
spec:
  workload: shop/waypoint
  cases:
  - request: {url: "http://cart.shop.svc.cluster.local/", principal: cluster.local/ns/shop/sa/web}
    expect: {status: 200}
  - request: {url: "http://cart.shop.svc.cluster.local/", principal: cluster.local/ns/shop/sa/other}
    expect: {status: 403}
  - request: {url: "http://cart.shop.svc.cluster.local/"}
    expect: {status: 403}
---
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: passthrough}
spec:
  workload: shop/edge-istio
  cases:
  - request: {url: "https://shop.example.com/"}
    expect: {status: 200, backend: cart.shop.svc.cluster.local}
