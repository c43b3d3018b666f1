apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  components:
    ingressGateways:
      - name: istio-eastwestgateway
        enabled: true
        label:
          istio: eastwestgateway
          app: istio-eastwestgateway
      - name: istio-ingressgateway
        enabled: true
        k8s:
          service:
            type: ClusterIP
  values:
    gateways:
      istio-ingressgateway:
        serviceAnnotations:
          cloud.google.com/backend-config: '{"ports": {"https": "armor"}}'
