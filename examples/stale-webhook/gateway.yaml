# A gateway that was rendered for an istiod in istio-system.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
  namespace: ingress
spec:
  template:
    metadata:
      labels: {istio: ingressgateway, istio.io/rev: default}
    spec:
      containers:
        - name: istio-proxy
          env:
            - name: CA_ADDR
              value: istiod.istio-system.svc:15012
            - name: ISTIO_META_OWNER
              value: kubernetes://apis/apps/v1/namespaces/ingress/deployments/ingress
      volumes:
        - name: config-volume
          configMap: {name: istio, optional: true}
