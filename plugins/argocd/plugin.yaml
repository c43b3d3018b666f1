apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: meshpatch
spec:
  discover:
    fileName: meshpatch.yaml
  generate:
    command: [/opt/meshpatch/meshpatch, argocd]
  parameters:
    static:
      - name: config
        title: Config file
        tooltip: The function or Pipeline to run, relative to the application's path.
        string: meshpatch.yaml
      - name: strict
        title: Fail on warnings
        itemType: boolean
        string: "false"
      - name: release-name
        title: "Helm: release name"
        tooltip: The Application's name by default.
      - name: values-files
        title: "Helm: values files"
        tooltip: Files in the repository, relative to the application's path.
        collectionType: array
      - name: values
        title: "Helm: values"
        tooltip: YAML, applied after the files.
      - name: set
        title: "Helm: single values"
        tooltip: As with --set, applied last.
        collectionType: map
