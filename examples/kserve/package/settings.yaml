# The settings that decide the hosts and paths of a model.
apiVersion: v1
kind: ConfigMap
metadata:
  name: config-domain
  namespace: knative-serving
data:
  example.com: ""
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: inferenceservice-config
  namespace: kserve
data:
  deploy: |
    {"defaultDeploymentMode": "Serverless"}
  ingress: |
    {
      "ingressGateway": "knative-serving/knative-ingress-gateway",
      "localGateway": "knative-serving/knative-local-gateway",
      "localGatewayService": "knative-local-gateway.istio-system.svc.cluster.local",
      "ingressDomain": "example.com",
      "pathTemplate": "/serving/{{ .Namespace }}/{{ .Name }}"
    }
