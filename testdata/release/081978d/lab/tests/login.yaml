# yaml-language-server: $schema=../../lab/schemas/test.json
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata:
  name: login
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  stubs:
  - host: login.auth.svc.cluster.local
    response: {status: 302, headers: {location: /login}}
  cases:
  - name: a stranger is sent to the login page
    request: {url: "http://shop.example.com/cart"}
    expect: {status: 302, headers: {location: /login}, backend: none}
  - name: the backend gets the real user, not a forged one
    request: {url: "http://shop.example.com/cart", headers: {x-user: admin}}
    stubs:
    - host: login.auth.svc.cluster.local
      response: {headers: {x-user: ada}}
    expect: {status: 200, backend: cart.shop.svc.cluster.local, backendHeaders: {x-user: ada}}
