apiVersion: meshpatch.dev/v1alpha1
kind: MergeDuplicates
metadata:
  name: renamed-copy
