apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: exempt-on-one-port}
spec:
  stubs: [{host: authz.auth.svc.cluster.local, response: {status: 403}}]
  cases:
  - name: exempt on port 80
    request: {url: "http://shop.example.com/"}
    expect: {status: 200}
  - name: checked on port 443
    request: {url: "https://shop.example.com/"}
    expect: {status: 403, backend: none}
