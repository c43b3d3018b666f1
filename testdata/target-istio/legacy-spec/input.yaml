apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: login
  namespace: gateways
spec:
  workloadLabels:
    istio: ingressgateway
  filters:
    - listenerMatch: {listenerType: GATEWAY, portNumber: 443}
      filterName: envoy.ext_authz
      filterType: HTTP
      filterConfig:
        grpcService:
          envoyGrpc: {clusterName: auth}
          failureModeAllow: false
          timeout: {seconds: 2}
    - listenerMatch: {listenerType: GATEWAY}
      insertPosition: {index: AFTER, relativeTo: envoy.ext_authz}
      filterName: envoy.fault
      filterType: HTTP
      filterConfig:
        abort: {percent: 10, httpStatus: 503}
        headers: {name: x-chaos, regexMatch: "on|yes"}
