# A shortened dump of a cluster where Istio once ran in kubeflow-dev. That namespace is gone, but its default validator is not.
apiVersion: v1
kind: List
items:
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: istio-validator-kubeflow
    labels: {app: istiod, istio.io/rev: default}
  webhooks:
    - name: rev.validation.istio.io
      clientConfig:
        caBundle: Y2VydGlmaWNhdGU=
        service:
          name: istiod
          namespace: kubeflow
          path: /validate
      rules:
        - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
      failurePolicy: Fail
      sideEffects: None
      admissionReviewVersions: [v1]
      objectSelector:
        matchExpressions:
          - {key: istio.io/rev, operator: In, values: [default]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata:
    name: istiod-default-validator
    labels: {app: istiod, istio.io/rev: default}
  webhooks:
    - name: validation.istio.io
      clientConfig:
        caBundle: Y2VydGlmaWNhdGU=
        service:
          name: istiod
          namespace: kubeflow-dev
          path: /validate
      rules:
        - {operations: [CREATE, UPDATE], apiGroups: [networking.istio.io, security.istio.io], apiVersions: ["*"], resources: ["*"]}
      failurePolicy: Fail
      sideEffects: None
      admissionReviewVersions: [v1]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata:
    name: istio-sidecar-injector-kubeflow
    labels: {istio.io/rev: default}
  webhooks:
    - name: rev.namespace.sidecar-injector.istio.io
      clientConfig:
        service:
          name: istiod
          namespace: kubeflow
          path: /inject
      rules:
        - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      failurePolicy: Fail
      sideEffects: None
      admissionReviewVersions: [v1]
      namespaceSelector:
        matchExpressions:
          - {key: istio.io/rev, operator: In, values: [default]}
    - name: namespace.sidecar-injector.istio.io
      clientConfig:
        service:
          name: istiod
          namespace: kubeflow
          path: /inject
      rules:
        - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      failurePolicy: Fail
      sideEffects: None
      admissionReviewVersions: [v1]
      namespaceSelector:
        matchExpressions:
          - {key: istio-injection, operator: In, values: [enabled]}
- apiVersion: v1
  kind: Service
  metadata:
    name: istiod
    namespace: kubeflow
    labels:
      app: istiod
      istio.io/rev: default
  spec:
    selector:
      app: istiod
      istio: pilot
    ports:
      - {name: https-dns, port: 15012}
      - {name: https-webhook, port: 443, targetPort: 15017}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: istiod-x7k2p
    namespace: kubeflow
    labels: {kubernetes.io/service-name: istiod}
  addressType: IPv4
  endpoints:
    - addresses: [192.0.2.7]
      conditions: {ready: true}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: default
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kubeflow
