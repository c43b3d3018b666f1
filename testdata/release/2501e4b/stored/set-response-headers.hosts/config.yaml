apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: test
spec:
  set:
    x-note: 'a "b" ]] 100% ${x} \ é'
  add:
    vary: Origin
  remove: [etag]
  hosts: [API.example.com, '*.example.org']
  pathPrefix: /v1/
  gateway:
    namespace: edge
    selector: {app: gateway}
