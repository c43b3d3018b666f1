# Stand-ins for two CRDs of GKE's Gateway controller. They hold only the fields that EnableIAP writes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gcpbackendpolicies.networking.gke.io
spec:
  group: networking.gke.io
  scope: Namespaced
  names: {kind: GCPBackendPolicy, plural: gcpbackendpolicies}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [targetRef]
              properties:
                targetRef:
                  type: object
                  required: [group, kind, name]
                  properties: {group: {type: string}, kind: {type: string}, name: {type: string}}
                default:
                  type: object
                  properties:
                    iap:
                      type: object
                      properties:
                        enabled: {type: boolean}
                        clientID: {type: string}
                        oauth2ClientSecret: {type: object, properties: {name: {type: string}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: healthcheckpolicies.networking.gke.io
spec:
  group: networking.gke.io
  scope: Namespaced
  names: {kind: HealthCheckPolicy, plural: healthcheckpolicies}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [targetRef]
              properties:
                targetRef:
                  type: object
                  required: [group, kind, name]
                  properties: {group: {type: string}, kind: {type: string}, name: {type: string}}
                default:
                  type: object
                  properties:
                    config:
                      type: object
                      properties:
                        type: {type: string, enum: [HTTP]}
                        httpHealthCheck:
                          type: object
                          properties:
                            portSpecification: {type: string, enum: [USE_FIXED_PORT]}
                            port: {type: integer, minimum: 1, maximum: 65535}
                            requestPath: {type: string}
