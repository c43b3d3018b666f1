# A VirtualService names a Gateway of another namespace without that namespace.
# https://github.com/istio/istio/issues/7018
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: blog, namespace: shop}
spec:
  hosts: [blog.example.com]
  gateways: [edge]
  http: [{route: [{destination: {host: cart}}]}]
