apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  finalizers: [example.com/drain, example.com/audit]
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      initContainers:
      - name: wait
        image: wait
      - {name: migrate, image: migrate}
      containers:
      - name: istio-proxy
        image: proxyv2
        env:
        - name: HOST
          value: "on"
        - name: URL
          value: http://$(HOST)
        ports:
        - containerPort: 8080
          protocol: TCP
          name: http
        - containerPort: 8080
          protocol: UDP
      - name: logs
        image: logs
  replicas: 2
