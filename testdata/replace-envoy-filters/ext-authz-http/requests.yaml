apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: ext-authz-http}
spec:
  stubs:
  - host: authz.auth.svc.cluster.local
    response: {headers: {x-user: alice, set-cookie: s=1, x-other: "1"}}
  cases:
  - name: allowed
    request: {url: "http://shop.example.com/a?b=c", method: POST, body: a body of more than sixteen bytes, headers: {cookie: s=0, x-tenant-id: "7", x-private: "1"}}
    expect: {status: 200, headers: {set-cookie: s=1}, backendHeaders: {x-user: alice}, absentBackendHeaders: [x-other]}
  - name: denied
    request: {url: "http://shop.example.com/"}
    stubs: [{host: authz.auth.svc.cluster.local, response: {status: 401, body: who, headers: {www-authenticate: Basic, x-other: "1"}}}]
    expect: {status: 401, headers: {www-authenticate: Basic}, absentHeaders: [x-other], backend: none}
  - name: the server is down
    request: {url: "http://shop.example.com/"}
    stubs: [{host: authz.auth.svc.cluster.local, response: {reset: true}}]
    expect: {status: 503, backend: none}
  - name: a policy denies what the server allows
    request: {url: "http://shop.example.com/", headers: {x-bot: "yes"}}
    expect: {status: 403, called: [authz.auth.svc.cluster.local]}
