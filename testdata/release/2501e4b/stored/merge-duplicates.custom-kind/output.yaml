apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pools.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: Pool, plural: pools}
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
            properties:
              members:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [host, zone]
                items:
                  type: object
                  required: [host]
                  properties:
                    host: {type: string}
                    zone: {type: string, default: main}
                    weight: {type: integer}
---
apiVersion: example.com/v1
kind: Pool
metadata:
  name: edge
spec:
  members:
  - host: a
    zone: main
    weight: 2
  - host: a
    zone: spare
