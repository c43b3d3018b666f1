# The routes of iris, in the shape that KServe and Knative's net-istio generate,
# after someone added a response header with kubectl edit.
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: iris
  namespace: models
  ownerReferences:
  - apiVersion: serving.kserve.io/v1beta1
    kind: InferenceService
    name: iris
    uid: 00000000-0000-0000-0000-000000000001
    controller: true
spec:
  gateways:
  - knative-serving/knative-local-gateway
  - mesh
  - knative-serving/knative-ingress-gateway
  hosts:
  - iris.models.svc.cluster.local
  - iris.models.example.com
  - example.com
  http:
  - match:
    - authority: {regex: '^iris\.models(\.svc(\.cluster\.local)?)?(?::\d{1,5})?$'}
      gateways: [knative-serving/knative-local-gateway, mesh]
    - authority: {regex: '^iris\.models\.example\.com(?::\d{1,5})?$'}
      gateways: [knative-serving/knative-ingress-gateway]
    headers:
      request:
        set:
          Host: iris-predictor.models.svc.cluster.local
          KServe-Isvc-Name: iris
          KServe-Isvc-Namespace: models
      response:
        set:
          request-type: model-inference
    route:
    - destination:
        host: knative-local-gateway.istio-system.svc.cluster.local
        port: {number: 80}
      weight: 100
  - match:
    - authority: {regex: '^example\.com(?::\d{1,5})?$'}
      gateways: [knative-serving/knative-ingress-gateway]
      uri: {prefix: /serving/models/iris/}
    - authority: {regex: '^example\.com(?::\d{1,5})?$'}
      gateways: [knative-serving/knative-ingress-gateway]
      uri: {exact: /serving/models/iris}
    rewrite: {uri: /}
    headers:
      request:
        set:
          Host: iris-predictor.models.svc.cluster.local
          KServe-Isvc-Name: iris
          KServe-Isvc-Namespace: models
      response:
        set:
          request-type: model-inference
    route:
    - destination:
        host: knative-local-gateway.istio-system.svc.cluster.local
        port: {number: 80}
      weight: 100
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: iris-predictor-ingress
  namespace: models
  labels:
    networking.internal.knative.dev/ingress: iris-predictor
  ownerReferences:
  - apiVersion: networking.internal.knative.dev/v1alpha1
    kind: Ingress
    name: iris-predictor
    uid: 00000000-0000-0000-0000-000000000002
    controller: true
spec:
  gateways:
  - knative-serving/knative-ingress-gateway
  - knative-serving/knative-local-gateway
  hosts:
  - iris-predictor.models
  - iris-predictor.models.example.com
  - iris-predictor.models.svc
  - iris-predictor.models.svc.cluster.local
  http:
  - match:
    - authority: {prefix: iris-predictor.models}
      gateways: [knative-serving/knative-local-gateway]
    route:
    - destination:
        host: iris-predictor-00001.models.svc.cluster.local
        port: {number: 80}
      headers:
        request:
          set: {Knative-Serving-Namespace: models, Knative-Serving-Revision: iris-predictor-00001}
      weight: 100
  - match:
    - authority: {prefix: iris-predictor.models.example.com}
      gateways: [knative-serving/knative-ingress-gateway]
    route:
    - destination:
        host: iris-predictor-00001.models.svc.cluster.local
        port: {number: 80}
      headers:
        request:
          set: {Knative-Serving-Namespace: models, Knative-Serving-Revision: iris-predictor-00001}
      weight: 100
