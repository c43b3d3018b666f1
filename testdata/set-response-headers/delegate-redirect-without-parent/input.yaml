apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: child
  namespace: web
spec:
  http:
  - redirect: {uri: /new}
