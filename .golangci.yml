version: "2"

run:
  build-tags: [corpus]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: dot-imports
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    # Imports point down the layers that docs/contributing.md draws.
    depguard:
      rules:
        function:
          files: ["${base-path}/functions/*/**", "!$test"]
          list-mode: lax
          # Go itself keeps other functions out of a function's internal packages.
          allow: [meshpatch.dev/meshpatch/functions/targetistio/internal]
          deny:
            - {pkg: meshpatch.dev/meshpatch/functions, desc: no function imports another; share code in an internal package}
            - {pkg: meshpatch.dev/meshpatch/internal/driver, desc: a function does not know how it is run}
            - {pkg: meshpatch.dev/meshpatch/internal/argocd, desc: a function does not know how it is run}
            - {pkg: meshpatch.dev/meshpatch/internal/tree, desc: a function does not know how it is run}
            - {pkg: os$, desc: a function does no I/O}
            - {pkg: os/exec, desc: a function does no I/O}
        documents:
          files: ["${base-path}/internal/{crash,fieldtype,manifest,node,spell,splice}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
        facts:
          files: ["${base-path}/internal/{envoy,istio,lua}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio
            - meshpatch.dev/meshpatch/internal/lua
        mesh:
          files: ["${base-path}/internal/mesh/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/mesh
        envoyfilter:
          files: ["${base-path}/internal/envoyfilter/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/lua
            - meshpatch.dev/meshpatch/internal/envoyfilter
            - meshpatch.dev/meshpatch/internal/mesh
        xds:
          files: ["${base-path}/internal/xds/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/lua
            - meshpatch.dev/meshpatch/internal/envoyfilter
            - meshpatch.dev/meshpatch/internal/mesh
        framework:
          files: ["${base-path}/internal/fn/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/lua
            - meshpatch.dev/meshpatch/internal/envoyfilter
            - meshpatch.dev/meshpatch/internal/mesh
        routing:
          files: ["${base-path}/internal/{header,routing}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/lua
            - meshpatch.dev/meshpatch/internal/envoyfilter
            - meshpatch.dev/meshpatch/internal/mesh
            - meshpatch.dev/meshpatch/internal/fn
            - meshpatch.dev/meshpatch/internal/header
            - meshpatch.dev/meshpatch/internal/routing
        edge:
          files: ["${base-path}/internal/{ambient,edge,setheaders}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: meshpatch.dev/meshpatch, desc: imports point down the layers in docs/contributing.md}
          allow:
            - meshpatch.dev/meshpatch/internal/crash
            - meshpatch.dev/meshpatch/internal/fieldtype
            - meshpatch.dev/meshpatch/internal/manifest
            - meshpatch.dev/meshpatch/internal/node
            - meshpatch.dev/meshpatch/internal/spell
            - meshpatch.dev/meshpatch/internal/splice
            - meshpatch.dev/meshpatch/internal/envoy$
            - meshpatch.dev/meshpatch/internal/istio$
            - meshpatch.dev/meshpatch/internal/lua
            - meshpatch.dev/meshpatch/internal/envoyfilter
            - meshpatch.dev/meshpatch/internal/mesh
            - meshpatch.dev/meshpatch/internal/xds
            - meshpatch.dev/meshpatch/internal/fn
            - meshpatch.dev/meshpatch/internal/header
            - meshpatch.dev/meshpatch/internal/edge
            - meshpatch.dev/meshpatch/internal/routing
        check-only-rules:
          files: ["${base-path}/internal/rules/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/functions, desc: share code with a function in an internal package}
            - {pkg: meshpatch.dev/meshpatch/internal/driver, desc: a rule does not know how it is run}
            - {pkg: os$, desc: a rule does no I/O}
        test-support:
          files: ["$all", "!$test", "!**/internal/testing/**", "!**/internal/tools/**", "!**/e2e/**"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/testing, desc: the product does not link test support}
            - {pkg: meshpatch.dev/meshpatch/internal/tools, desc: the product does not link its generators}
        independent-judge:
          files: ["${base-path}/internal/testing/proxymodel/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: a judge that shares the product's model shares its mistakes}
            - {pkg: meshpatch.dev/meshpatch/internal/envoyfilter, desc: a judge that shares the product's model shares its mistakes}
            - {pkg: meshpatch.dev/meshpatch/internal/xds, desc: a judge that shares the product's model shares its mistakes}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [meshpatch.dev/meshpatch]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
