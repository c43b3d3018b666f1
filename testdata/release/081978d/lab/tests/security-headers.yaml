apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata:
  name: security-headers
spec:
  stubs:
  - host: shop.shop.svc.cluster.local
    response: {status: 200, headers: {content-security-policy: "default-src 'none'", x-powered-by: Express}}
  cases:
  - name: the application keeps its stricter policy
    request: {url: "http://shop.example.com/"}
    expect:
      status: 200
      headers: {strict-transport-security: max-age=31536000, x-frame-options: SAMEORIGIN, content-security-policy: "default-src 'none'"}
      absentHeaders: [x-powered-by]
  - name: a denial has the headers
    request: {url: "http://shop.example.com/admin"}
    expect:
      status: 403
      backend: none
      headers: &all
        strict-transport-security: max-age=31536000
        x-frame-options: SAMEORIGIN
        content-security-policy: default-src 'self'; object-src 'none'; base-uri 'self'; frame-ancestors 'self'
  - name: so has the 404 for an unknown host
    request: {url: "http://unknown.example.com/"}
    expect: {status: 404, headers: *all}
