apiVersion: meshpatch.dev/v1alpha1
kind: Test
metadata:
  name: require-key
spec:
  workload: shop/cart
  cases:
    - name: a request without a key is refused
      request: {url: "http://cart.shop.svc.cluster.local/"}
      expect: {status: 401, backend: none}
