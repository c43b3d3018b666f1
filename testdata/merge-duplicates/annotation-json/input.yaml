apiVersion: v1
kind: Service
metadata:
  name: gateway
  annotations:
    cloud.google.com/backend-config: '{"ports": {"https": "cdn"}}'
    cloud.google.com/neg: '{"exposed_ports":{"443":{}}}'
spec:
  ports:
  - {name: http2, port: 80}
  - {name: https, port: 443}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  annotations:
    beta.cloud.google.com/backend-config: '{"ports": {"http2": "iap"}}'
    cloud.google.com/neg: '{"ingress": true, "exposed_ports": {"80": {}}}'
