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
    # Imports point one way: cmd, driver, functions, then fn and envoy, then manifest and node.
    depguard:
      rules:
        function:
          files: ["${base-path}/functions/*/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/functions, desc: no function imports another; share code in an internal package}
            - {pkg: meshpatch.dev/meshpatch/internal/driver, desc: a function does not know how it is run}
            - {pkg: meshpatch.dev/meshpatch/internal/argocd, desc: a function does not know how it is run}
            - {pkg: os$, desc: a function does no I/O}
            - {pkg: os/exec, desc: a function does no I/O}
        below-functions:
          files:
            - "${base-path}/internal/{fn,envoy,gateway,istiod,lua,manifest,node,spell}/**"
            - "!$test"
          deny:
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point from functions to this package}
            - {pkg: meshpatch.dev/meshpatch/internal/driver, desc: imports point from the driver to this package}
        document-model:
          files: ["${base-path}/internal/{manifest,node}/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: the document model knows nothing of functions}
            - {pkg: meshpatch.dev/meshpatch/internal/envoy, desc: the document model knows nothing of Envoy}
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
