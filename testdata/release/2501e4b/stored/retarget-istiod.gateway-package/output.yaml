apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: edge
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: blue}
      annotations:
        proxy.istio.io/config: '{"discoveryAddress": "istiod-blue.mesh.svc:15012"}'
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod-blue.mesh.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/edge/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio-blue, optional: true}
