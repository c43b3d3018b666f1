apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: copy-meshpatch
          image: localhost/meshpatch:dev # set yours with "images:"
          args: [argocd, install, /opt/meshpatch]
          securityContext:
            runAsUser: 999
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: meshpatch-bin, mountPath: /opt/meshpatch}
      containers:
        # Named first, so that it stays the Pod's default container.
        - name: argocd-repo-server
        - name: meshpatch
          image: argocd # replaced with the repo-server's image
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - {name: HELM_CACHE_HOME, value: /tmp/helm}
            - {name: HELM_CONFIG_HOME, value: /tmp/helm}
            - {name: HELM_DATA_HOME, value: /tmp/helm}
          securityContext:
            runAsUser: 999
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
            - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
            - {name: meshpatch-plugin, mountPath: /home/argocd/cmp-server/config}
            - {name: meshpatch-bin, mountPath: /opt/meshpatch, readOnly: true}
            # Not the repo-server's /tmp, which holds every repository.
            - {name: meshpatch-tmp, mountPath: /tmp}
      volumes:
        - name: meshpatch-plugin
          configMap: {name: meshpatch-plugin}
        - name: meshpatch-bin
          emptyDir: {}
        - name: meshpatch-tmp
          emptyDir: {}
