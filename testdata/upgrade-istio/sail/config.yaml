apiVersion: meshpatch.dev/v1alpha1
kind: UpgradeIstio
metadata:
  name: upgrade
spec: {version: 1.31.2}
