apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
---
apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
  annotations:
    helm.sh/hook: pre-install
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
  annotations:
    helm.sh/hook: post-delete
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: setup
  annotations:
    config.kubernetes.io/local-config: "true"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: region
  annotations:
    configsync.gke.io/cluster-name-selector: east
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: region
  annotations:
    configsync.gke.io/cluster-name-selector: west
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: region
  annotations:
    configmanagement.gke.io/cluster-selector: edge
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: public
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  namespace: a
---
apiVersion: v1
kind: Secret
metadata:
  name: token
  namespace: b
