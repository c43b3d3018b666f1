apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: portal
  namespace: portal
spec:
  hosts: [portal.example.com]
  gateways: [istio-system/portal]
  http:
    - name: status
      match:
        - uri:
            exact: /status
      route:
        - destination:
            host: status.portal.svc.cluster.local

    - name: reports
      match:
        - uri:
            prefix: /reports/
      headers:
        request:
          set:
            x-forwarded-prefix: /reports
      route:
        - destination:
            host: reports.portal.svc.cluster.local
