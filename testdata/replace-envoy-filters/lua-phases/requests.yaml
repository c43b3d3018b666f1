apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: lua-phases}
spec:
  cases:
  - name: the scripts keep their order
    request: {url: "http://shop.example.com/"}
    expect: {status: 200, backendHeaders: {x-trace: first second}}
  - name: a script runs before the JWT filter
    request: {url: "http://shop.example.com/", jwt: {header: x-token, forged: true, claims: {iss: "https://id.example.com"}}}
    expect: {status: 401}
  - name: a script runs before the RBAC filter
    request: {url: "http://shop.example.com/", headers: {user-agent: crawler}}
    expect: {status: 403}
