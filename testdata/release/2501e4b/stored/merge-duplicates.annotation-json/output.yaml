apiVersion: v1
kind: Service
metadata:
  name: gateway
  annotations:
    cloud.google.com/backend-config: '{"ports": {"https": "cdn", "http2": "iap"}}'
    cloud.google.com/neg: '{"exposed_ports":{"443":{},"80":{}},"ingress":true}'
    beta.cloud.google.com/backend-config: '{"ports": {"http2": "iap"}}'
spec:
  ports:
  - {name: http2, port: 80}
  - {name: https, port: 443}
