apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: topology}
spec:
  cases:
  - name: the address that two proxies vouch for is denied
    request: {url: "http://shop.example.com/", proxyProtocol: true, headers: {x-forwarded-for: "198.51.100.1, 192.0.2.7, 198.51.100.2"}}
    expect: {status: 403}
  - name: an address that the client made up counts for nothing
    request: {url: "http://shop.example.com/", proxyProtocol: true, headers: {x-forwarded-for: "192.0.2.7, 198.51.100.1, 198.51.100.2"}}
    expect: {status: 200, backendHeaders: {x-envoy-external-address: 198.51.100.1}}
  - name: the PROXY header gives the client
    request: {url: "http://shop.example.com/", proxyProtocol: true, from: 192.0.2.9}
    expect: {status: 403}
  - name: a connection without the header is closed
    request: {url: "http://shop.example.com/"}
    expect: {closed: true}
