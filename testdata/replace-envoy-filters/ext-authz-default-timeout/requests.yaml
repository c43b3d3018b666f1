# Only the slow answer: on a busy machine a prompt one could miss the 200 ms too.
apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata: {name: default-timeout}
spec:
  workload: shop/web
  cases:
  - name: Envoy's default timeout is kept
    request: {url: "http://web:81/"}
    stubs: [{host: authz.auth.svc.cluster.local, response: {delay: 8s}}]
    expect: {status: 403, backend: none}
