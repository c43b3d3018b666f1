apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
  namespace: models
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      storageUri: pvc://models/iris
---
# A neighbour with a similar name, which the config leaves alone.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris-2
  namespace: models
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      storageUri: pvc://models/iris-2
