apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  finalizers: [example.com/drain]
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      initContainers:
      - {name: migrate, image: migrate}
      containers:
      - name: istio-proxy
        image: proxyv2
        env:
        - name: URL
          value: http://$(HOST)
        ports:
        - containerPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  finalizers: [example.com/audit, example.com/drain]
spec:
  replicas: 2
  template:
    spec:
      initContainers:
      - {name: wait, image: wait}
      - {name: migrate}
      containers:
      - name: logs
        image: logs
      - name: istio-proxy
        env:
        - name: HOST
          value: "on"
        - name: URL
        ports:
        - containerPort: 8080
          protocol: TCP
          name: http
        - containerPort: 8080
          protocol: UDP
