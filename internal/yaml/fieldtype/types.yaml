# The type of each field that a function reads. A field that is not listed may hold anything.
#
#   scalar, integer, boolean   a single value; integer and boolean may not be quoted
#   [TYPE]                     a list of TYPE
#   {KEY: TYPE}                a map; "*" stands for every other key, and {} is any map
#   {$yaml: TYPE}              a string that may hold YAML of that type

# Types that several kinds share.
shared:
- &texts [scalar]
- &labels {"*": scalar}
- &metadata
  name: scalar
  namespace: scalar
  labels: *labels
  annotations: *labels
  finalizers: *texts
  ownerReferences: [{apiVersion: scalar, kind: scalar, name: scalar, controller: boolean}]
- &selector {matchLabels: *labels, matchExpressions: [{key: scalar, operator: scalar, values: *texts}]}
- &reference {apiVersion: scalar, group: scalar, kind: scalar, name: scalar, namespace: scalar, sectionName: scalar, port: integer}
- &servicePorts [{name: scalar, protocol: scalar, appProtocol: scalar, port: integer, nodePort: integer, targetPort: scalar}]
- &containers
  - name: scalar
    image: scalar
    restartPolicy: scalar
    command: *texts
    args: *texts
    env: [{name: scalar, value: scalar, valueFrom: {}}]
    ports: [{name: scalar, containerPort: integer, hostPort: integer, protocol: scalar}]
- &pod
  metadata: *metadata
  spec: &podSpec
    serviceAccountName: scalar
    containers: *containers
    initContainers: *containers
    volumes: [{name: scalar, configMap: {name: scalar}, secret: {secretName: scalar}}]
- &workload {spec: {replicas: integer, selector: *selector, template: *pod, strategy: {type: scalar}, updateStrategy: {type: scalar}}}
- &clientConfig {url: scalar, caBundle: scalar, service: {name: scalar, namespace: scalar, path: scalar, port: integer}}
- &ingressBackend {serviceName: scalar, servicePort: scalar, service: {name: scalar, port: {name: scalar, number: integer}}}
- &meshConfig
  rootNamespace: scalar
  defaultConfig: {discoveryAddress: scalar, tracing: {zipkin: {address: scalar}}}
  extensionProviders: [{name: scalar}]
- &attached {selector: {matchLabels: *labels}, targetRef: *reference, targetRefs: [*reference]}
- &stringMatch {exact: scalar, prefix: scalar, regex: scalar}
- &headerOperations {set: *labels, add: *labels, remove: *texts}
- &headers {request: *headerOperations, response: *headerOperations}
- &headerModifier {set: &namedValues [{name: scalar, value: scalar}], add: *namedValues, remove: *texts}
- &routeFilters [{type: scalar, requestHeaderModifier: *headerModifier, responseHeaderModifier: *headerModifier}]
- &component
  name: scalar
  namespace: scalar
  enabled: scalar
  tag: scalar
  label: *labels
  k8s:
    serviceAnnotations: *labels
    service: {type: scalar, ports: [{name: scalar, protocol: scalar, port: integer, nodePort: integer}]}
    overlays: [{kind: scalar, name: scalar, patches: [{path: scalar}]}]
- &helmValues
  revision: scalar
  global: {istioNamespace: scalar, tag: scalar}
  pilot: {image: scalar, tag: scalar}
  meshConfig: *meshConfig
  gateways: {istio-ingressgateway: {type: scalar, labels: *labels, serviceAnnotations: *labels, ports: *servicePorts}}
- &application
  source: &applicationSource
    repoURL: scalar
    path: scalar
    chart: scalar
    targetRevision: scalar
    helm: {releaseName: scalar, values: scalar, valuesObject: {}, valueFiles: *texts, parameters: [{name: scalar, value: scalar}]}
  sources: [*applicationSource]
  destination: {namespace: scalar}
  syncPolicy: {syncOptions: *texts, automated: {enabled: boolean, selfHeal: boolean}}
  ignoreDifferences:
  - {group: scalar, kind: scalar, name: scalar, namespace: scalar, jsonPointers: *texts, jqPathExpressions: *texts, managedFieldsManagers: *texts}
- &kserveComponent {annotations: *labels, labels: *labels}

# What every kind has.
metadata: *metadata

# Each key lists one or more kinds, as KIND.GROUP.
kinds:
  Service: {spec: {type: scalar, clusterIP: scalar, externalTrafficPolicy: scalar, externalIPs: *texts, selector: *labels, ports: *servicePorts}}
  ConfigMap: {data: {"*": scalar, mesh: {$yaml: *meshConfig}}, binaryData: *labels}
  Secret: {data: *labels, stringData: *labels}
  Pod: {spec: *podSpec}
  Deployment.apps DaemonSet.apps StatefulSet.apps ReplicaSet.apps Deployment.extensions DaemonSet.extensions: *workload
  Job.batch: {spec: {template: *pod}}
  CronJob.batch: {spec: {jobTemplate: {spec: {template: *pod}}}}
  EndpointSlice.discovery.k8s.io: {endpoints: [{conditions: {ready: boolean}}]}
  HorizontalPodAutoscaler.autoscaling ScaledObject.keda.sh: {spec: {scaleTargetRef: *reference}}
  PodDisruptionBudget.policy: {spec: {selector: *selector}}
  RoleBinding.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io: {roleRef: *reference, subjects: [*reference]}
  Role.rbac.authorization.k8s.io ClusterRole.rbac.authorization.k8s.io: {rules: [{}], aggregationRule: {clusterRoleSelectors: [*selector]}}
  APIService.apiregistration.k8s.io: {spec: {caBundle: scalar}}
  CustomResourceDefinition.apiextensions.k8s.io:
    spec:
      group: scalar
      scope: scalar
      names: {kind: scalar}
      versions: [{name: scalar, schema: {openAPIV3Schema: {}}}]
      conversion: {strategy: scalar, webhook: {clientConfig: *clientConfig}, webhookClientConfig: *clientConfig}
  MutatingWebhookConfiguration.admissionregistration.k8s.io ValidatingWebhookConfiguration.admissionregistration.k8s.io:
    webhooks:
    - name: scalar
      clientConfig: *clientConfig
      failurePolicy: scalar
      reinvocationPolicy: scalar
      rules: [{}]
      namespaceSelector: *selector
      objectSelector: *selector
  NetworkPolicy.networking.k8s.io:
    spec:
      podSelector: *selector
      policyTypes: *texts
      ingress: [{from: &peers [{namespaceSelector: *selector, podSelector: *selector}], ports: [{port: scalar}]}]
      egress: [{to: *peers}]
  Ingress.networking.k8s.io Ingress.extensions:
    spec:
      ingressClassName: scalar
      defaultBackend: *ingressBackend
      backend: *ingressBackend
      rules: [{host: scalar, http: {paths: [{backend: *ingressBackend}]}}]

  GatewayClass.gateway.networking.k8s.io: {spec: {controllerName: scalar}}
  Gateway.gateway.networking.k8s.io:
    spec:
      gatewayClassName: scalar
      addresses: [{type: scalar, value: scalar}]
      infrastructure: {labels: *labels, annotations: *labels, parametersRef: *reference}
      listeners: [{name: scalar, hostname: scalar, port: integer, protocol: scalar, tls: {mode: scalar}}]
  HTTPRoute.gateway.networking.k8s.io GRPCRoute.gateway.networking.k8s.io:
    spec:
      parentRefs: [*reference]
      hostnames: *texts
      rules:
      - name: scalar
        matches: [{path: {type: scalar, value: scalar}}]
        filters: *routeFilters
        backendRefs: [{<<: *reference, weight: integer, filters: *routeFilters}]

  # internal/facts/envoy checks the rest of a patch's value, for each version of Envoy.
  EnvoyFilter.networking.istio.io:
    spec:
      priority: scalar
      workloadSelector: {labels: *labels}
      workloadLabels: *labels
      targetRefs: [*reference]
      filters:
      - filterName: scalar
        filterType: scalar
        filterConfig: {}
        listenerMatch: {listenerType: scalar, listenerProtocol: scalar, portNumber: scalar}
        insertPosition: {index: scalar, relativeTo: scalar}
      configPatches:
      - applyTo: scalar
        match:
          context: scalar
          proxy: {proxyVersion: scalar, metadata: *labels}
          cluster: {name: scalar, service: scalar, subset: scalar, portNumber: scalar}
          listener:
            name: scalar
            portNumber: scalar
            listenerFilter: scalar
            filterChain:
              name: scalar
              sni: scalar
              transportProtocol: scalar
              applicationProtocols: scalar
              destinationPort: scalar
              filter: {name: scalar, subFilter: {name: scalar}}
          routeConfiguration:
            name: scalar
            gateway: scalar
            portName: scalar
            portNumber: scalar
            vhost: {name: scalar, domainName: scalar, route: {name: scalar, action: scalar}}
        patch:
          operation: scalar
          filterClass: scalar
          value:
            name: scalar
            disabled: scalar
            typedConfig: {"@type": scalar, inlineCode: scalar, sourceCodes: {"*": {}}}
            typedPerFilterConfig: &perRoute {"*": {"@type": scalar, isOptional: scalar, disabled: scalar}}
            routes: [{typedPerFilterConfig: *perRoute}]
            route: {weightedClusters: {clusters: [{typedPerFilterConfig: *perRoute}]}}
            match: {headers: [{}], queryParameters: [{}]}
            requestHeadersToAdd: [{}]
            responseHeadersToAdd: [{}]
  VirtualService.networking.istio.io:
    spec:
      hosts: *texts
      gateways: *texts
      http:
      - name: scalar
        match: [{name: scalar, gateways: *texts, authority: *stringMatch, uri: *stringMatch}]
        delegate: {name: scalar, namespace: scalar}
        headers: *headers
        route: [{destination: {host: scalar}, weight: integer, headers: *headers}]
      tcp: &otherRoutes [{route: [{destination: {host: scalar}}]}]
      tls: *otherRoutes
  Gateway.networking.istio.io:
    spec:
      selector: *labels
      servers: [{hosts: *texts, bind: scalar, port: {name: scalar, number: integer, protocol: scalar}, tls: {mode: scalar, httpsRedirect: boolean}}]
  Sidecar.networking.istio.io:
    spec:
      workloadSelector: {labels: *labels}
      ingress: [{port: {number: integer, protocol: scalar}, captureMode: scalar}]
      egress: [{hosts: *texts, port: {}}]
  ServiceEntry.networking.istio.io:
    spec: {hosts: *texts, exportTo: *texts, workloadSelector: {labels: *labels}, ports: [{number: integer, targetPort: integer, protocol: scalar}]}
  DestinationRule.networking.istio.io: {spec: {host: scalar, subsets: [{name: scalar}]}}
  AuthorizationPolicy.security.istio.io:
    spec:
      <<: *attached
      action: scalar
      provider: {name: scalar}
      rules:
      - from: [{source: {"*": *texts}}]
        to: [{operation: {"*": *texts}}]
        when: [{key: scalar, values: *texts, notValues: *texts}]
  RequestAuthentication.security.istio.io: {spec: {<<: *attached, jwtRules: [{issuer: scalar, audiences: *texts}]}}
  PeerAuthentication.security.istio.io: {spec: *attached}
  WasmPlugin.extensions.istio.io TrafficExtension.extensions.istio.io:
    spec: {<<: *attached, phase: scalar, priority: integer, match: [{mode: scalar, ports: [{number: integer}]}], lua: {inlineCode: scalar}, wasm: {}}
  Telemetry.telemetry.istio.io: {spec: {<<: *attached, tracing: [{providers: &providers [{name: scalar}], customTags: {"*": {}}}], metrics: [{providers: *providers}], accessLogging: [{providers: *providers}]}}
  IstioOperator.install.istio.io IstioControlPlane.install.istio.io:
    spec:
      profile: scalar
      namespace: scalar
      defaultNamespace: scalar
      revision: scalar
      hub: scalar
      tag: scalar
      meshConfig: *meshConfig
      values: *helmValues
      components: {pilot: *component, ingressGateways: [*component]}
      gateways: {enabled: scalar, components: {namespace: scalar, ingressGateway: *component}}

  BackendConfig.cloud.google.com:
    spec:
      iap: {enabled: boolean, oauthclientCredentials: {secretName: scalar}}
      cdn: {enabled: boolean}
      healthCheck: {type: scalar, port: integer, requestPath: scalar}
  GCPBackendPolicy.networking.gke.io:
    spec: {targetRef: *reference, default: {iap: {enabled: boolean, clientID: scalar, oauth2ClientSecret: {name: scalar}}}}
  HealthCheckPolicy.networking.gke.io: {spec: {targetRef: *reference, default: {config: {}}}}
  MultiClusterService.networking.gke.io: {spec: {template: {spec: {selector: *labels}}}}

  Service.serving.knative.dev: {spec: {traffic: [{tag: scalar}]}}
  DomainMapping.serving.knative.dev: {spec: {ref: *reference}}
  KnativeServing.operator.knative.dev: {spec: {config: {"*": *labels}}}
  InferenceService.serving.kserve.io InferenceService.serving.kubeflow.org:
    spec: {predictor: *kserveComponent, transformer: *kserveComponent, explainer: *kserveComponent}
    status: {deploymentMode: scalar}

  Application.argoproj.io: {spec: *application}
  ApplicationSet.argoproj.io: {spec: {template: {spec: *application}}}
  Kustomization.kustomize.toolkit.fluxcd.io: {spec: {path: scalar, targetNamespace: scalar, suspend: boolean, ignore: &fluxIgnore [{paths: *texts, target: {"*": scalar}}]}}
  HelmRelease.helm.toolkit.fluxcd.io:
    spec:
      releaseName: scalar
      targetNamespace: scalar
      suspend: boolean
      chart: {spec: {chart: scalar, version: scalar, sourceRef: *reference}}
      chartRef: *reference
      values: {}
      driftDetection: {mode: scalar, ignore: *fluxIgnore}
  HelmRepository.source.toolkit.fluxcd.io OCIRepository.source.toolkit.fluxcd.io: {spec: {url: scalar, ref: {tag: scalar, semver: scalar}}}
  Istio.sailoperator.io IstioRevision.sailoperator.io IstioCNI.sailoperator.io ZTunnel.sailoperator.io:
    spec: {version: scalar, namespace: scalar, profile: scalar, values: {}}
  Rollout.argoproj.io:
    spec:
      strategy:
        canary:
          trafficRouting:
            plugins: {}
            istio:
              virtualService: &rolloutRoutes {name: scalar, routes: *texts, tlsRoutes: [{}], tcpRoutes: [{}]}
              virtualServices: [*rolloutRoutes]
              destinationRule: {name: scalar, canarySubsetName: scalar, stableSubsetName: scalar}
