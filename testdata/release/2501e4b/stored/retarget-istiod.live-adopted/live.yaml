apiVersion: v1
kind: List
items:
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
    name: istio-sidecar-injector-kubeflow-dev
    labels: {istio.io/rev: default}
  webhooks:
    - name: rev.namespace.sidecar-injector.istio.io
      clientConfig:
        service:
          name: istiod
          namespace: kubeflow-dev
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
          namespace: kubeflow-dev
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
