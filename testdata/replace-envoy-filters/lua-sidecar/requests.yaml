apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: lua-sidecar}
spec:
  workload: shop/web
  cases:
  - name: the guarded port denies
    request: {url: "http://web:81/"}
    expect: {status: 401, backend: none}
  - name: the guarded port allows
    request: {url: "http://web:81/", headers: {x-key: open}}
    expect: {status: 200}
  - name: the other port is open, and the outbound script does not run on it
    request: {url: "http://web/"}
    expect: {status: 200, absentBackendHeaders: [x-caller]}
  - name: outbound
    request: {url: "http://web.shop.svc.cluster.local:81/", outbound: true}
    expect: {status: 200, backendHeaders: {x-caller: web}}
