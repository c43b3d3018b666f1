apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: gateway}
spec:
  workload: istio-system/istio-ingressgateway
  stubs:
  - host: login.auth.svc.cluster.local
    response: {status: 302, headers: {location: /login}}
  cases:
  - name: a request reaches its backend as it was sent
    request: {url: 'http://shop.example.com/cart?a=%zz', method: POST, body: hello, headers: {x-many: ['a, b', c]}}
    expect: {status: 200, backend: cart.shop.svc.cluster.local, backendPath: '/cart?a=%zz', backendHeaders: {x-many: ['a, b', c]}, reason: via_upstream}
  - name: repeated headers keep their lines, and none is made up
    request: {url: 'http://shop.example.com/'}
    stubs: [{host: cart.shop.svc.cluster.local, response: {body: '<html>', headers: {x-tag: app, pragma: no-cache}}}]
    expect: {headers: {x-tag: [app, lua]}, absentHeaders: [cache-control, content-type], body: '<html>'}
  - name: TLS
    request: {url: 'https://shop.example.com/'}
    expect: {status: 200, backendHeaders: {x-forwarded-proto: https}}
  - name: TLS for a host that the gateway lacks
    request: {url: 'https://other.example.com/'}
    expect: {closed: true, reason: filter_chain_not_found}
  - name: an HTTP auth server redirects
    request: {url: 'http://shop.example.com/account'}
    expect: {status: 302, headers: {location: /login}, backend: none, reason: ext_authz_denied, called: [login.auth.svc.cluster.local]}
  - name: an HTTP auth server allows
    request: {url: 'http://shop.example.com/account'}
    stubs: [{host: login.auth.svc.cluster.local, response: {headers: {x-user: alice}}}]
    expect: {status: 200, backendHeaders: {x-user: alice}}
  - name: a token with the claim
    request: {url: 'http://shop.example.com/admin', jwt: {claims: {iss: 'https://id.example.com', sub: a, role: admin}}}
    expect: {status: 200, notCalled: [login.auth.svc.cluster.local]}
  - name: a token without it
    request: {url: 'http://shop.example.com/admin', jwt: {claims: {iss: 'https://id.example.com', sub: a}}}
    expect: {status: 403, reason: rbac_access_denied}
  - name: an expired token
    request: {url: 'http://shop.example.com/', jwt: {claims: {iss: 'https://id.example.com', exp: 1}}}
    expect: {status: 401, bodyContains: expired}
  - name: a forged token
    request: {url: 'http://shop.example.com/', jwt: {forged: true, claims: {iss: 'https://id.example.com'}}}
    expect: {status: 401}
  - name: the client's address
    request: {url: 'http://shop.example.com/', from: 192.0.2.7}
    expect: {status: 403}
  - name: a rate limit
    request: {url: 'http://shop.example.com/', headers: {x-plan: free}}
    stubs: [{host: limits.shop.svc.cluster.local, response: {status: 429}}]
    expect: {status: 429, backend: none, called: [limits.shop.svc.cluster.local]}
  - name: a backend that hangs up
    request: {url: 'http://shop.example.com/'}
    stubs: [{host: cart.shop.svc.cluster.local, response: {reset: true}}]
    expect: {status: 503, reason: upstream_reset}
  - name: a malformed request
    request: {url: 'http://shop.example.com', raw: "GET / HTTP/1.1\r\n\r\n"}
    expect: {status: 400, reason: missing_host_header, backend: none}
  - name: a script fails
    request: {url: 'http://shop.example.com/', headers: {x-break: 'yes'}}
    expect: {status: 200, luaError: arithmetic}
  - name: a port without a listener
    request: {url: 'http://shop.example.com:81/'}
    expect: {closed: true}
---
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: gateway-api}
spec:
  workload: api/public-istio
  cases:
  - name: a gRPC auth server allows
    request: {url: 'http://api.example.com/v1/list'}
    stubs: [{host: policy.auth.svc.cluster.local, response: {headers: {x-user: bob}}}]
    expect: {backend: orders.api.svc.cluster.local, backendPath: /list, backendHeaders: {x-user: bob}}
  - name: a gRPC auth server denies
    request: {url: 'http://api.example.com/v1/list'}
    stubs: [{host: policy.auth.svc.cluster.local, response: {status: 401, body: who}}]
    expect: {status: 401, body: who, backend: none}
---
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: sidecar}
spec:
  workload: shop/cart
  cases:
  - name: strict mTLS refuses plain text
    request: {url: 'http://cart/'}
    expect: {closed: true}
  - name: an allowed caller
    request: {url: 'http://cart/', principal: cluster.local/ns/shop/sa/web}
    expect: {status: 200, backend: cart.shop.svc.cluster.local}
  - name: another caller
    request: {url: 'http://cart/', principal: cluster.local/ns/shop/sa/other}
    expect: {status: 403}
  - name: outbound to a Service
    request: {url: 'http://orders.api:8080/', outbound: true}
    expect: {status: 200, backend: orders.api.svc.cluster.local}
  - name: outbound to anywhere else
    request: {url: 'http://example.com:1234/', outbound: true}
    expect: {status: 200, backend: PassthroughCluster}
---
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: waypoint}
spec:
  workload: stock/waypoint
  cases:
  - request: {url: 'http://items/'}
    expect: {status: 200, headers: {x-via: waypoint}, backend: items.stock.svc.cluster.local}
