apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: db
  namespace: web
spec:
  hosts: [db]
  tcp:
  - route:
    - destination: {host: db}
