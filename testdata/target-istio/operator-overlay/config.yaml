apiVersion: meshpatch.dev/v1alpha1
kind: TargetIstio
metadata: {name: test}
spec: {}
