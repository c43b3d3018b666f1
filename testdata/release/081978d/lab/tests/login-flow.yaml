apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata:
  name: login
spec:
  stubs:
  - host: oauth2-proxy.auth.svc.cluster.local
    response: {status: 302, headers: {location: "http://login.example.com/"}}
  cases:
  - name: a visitor is sent to the login
    request: {url: "http://shop.example.com/cart"}
    expect: {status: 302, backend: none}
  - name: a user gets through, with a name
    request: {url: "http://shop.example.com/cart", headers: {cookie: session=1, x-user: mallory}}
    stubs:
    - host: oauth2-proxy.auth.svc.cluster.local
      response: {headers: {x-auth-request-email: alice@example.com, x-internal: secret}}
    expect: {status: 200, backendHeaders: {x-user: alice@example.com}, absentBackendHeaders: [x-internal]}
  - name: nobody gets through while oauth2-proxy is down
    request: {url: "http://shop.example.com/cart"}
    stubs:
    - host: oauth2-proxy.auth.svc.cluster.local
      response: {reset: true}
    expect: {status: 403, backend: none}
  - name: the login page is exempt
    request: {url: "http://login.example.com/auth"}
    expect: {status: 200, notCalled: [oauth2-proxy.auth.svc.cluster.local]}
  - name: it is exempt with a port in its Host header too
    request: {url: "http://login.example.com", raw: "GET / HTTP/1.1\r\nHost: Login.Example.com:80\r\n\r\n"}
    expect: {status: 200}
  - name: static files are exempt
    request: {url: "http://shop.example.com/static/logo.png?v=2"}
    expect: {status: 200, backendHeaders: {x-user: anonymous}}
  - name: the health check is exempt
    request: {url: "http://shop.example.com/healthz?full=1"}
    expect: {status: 200}
  - name: a path below it is not
    request: {url: "http://shop.example.com/healthz/secrets"}
    expect: {status: 302, backend: none}
  - name: nor is a path that climbs out of the static files
    request: {url: "http://shop.example.com", raw: "GET /static/../cart HTTP/1.1\r\nHost: shop.example.com\r\n\r\n"}
    expect: {status: 302, backend: none}
  - name: nor the health check with a path parameter
    request: {url: "http://shop.example.com/healthz;/cart"}
    expect: {status: 302, backend: none}
