apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: apps
spec:
  minReadySeconds: 5
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: elsewhere
spec:
  replicas: 2
  minReadySeconds: 5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: switched-off
  namespace: apps
spec:
  replicas: 0
  minReadySeconds: 5
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: switched-off
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: switched-off}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: apps
spec:
  minReadySeconds: 5
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    cloud.google.com/neg: '{"ingress":true}'
spec:
  ports:
  - {port: 80, nodePort: 31380}
