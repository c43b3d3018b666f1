apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: ext-authz-grpc}
spec:
  workload: shop/web
  stubs: [{host: authz.auth.svc.cluster.local, response: {status: 403, body: never}}]
  cases:
  - name: denied
    request: {url: "http://web:81/"}
    expect: {status: 403, body: never}
  - name: allowed
    request: {url: "http://web:81/"}
    stubs: [{host: authz.auth.svc.cluster.local, response: {headers: {x-user: bob}}}]
    expect: {status: 200, backendHeaders: {x-user: bob}}
  - name: the other port is not checked
    request: {url: "http://web/"}
    expect: {status: 200, notCalled: [authz.auth.svc.cluster.local]}
