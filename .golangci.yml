version: "2"

run:
  build-tags: [corpus, triggered]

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
        host:
          files: ["${base-path}/internal/host/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
        report:
          files: ["${base-path}/internal/report/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
        engine:
          files: ["${base-path}/internal/engine/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
        functions:
          # processor.go is the Go API, which hands the list to the KRM host.
          files: ["${base-path}/functions/**", "!${base-path}/functions/processor.go", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
        checks:
          files: ["${base-path}/checks/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
        edit:
          files: ["${base-path}/internal/edit/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
        fn:
          files: ["${base-path}/internal/fn/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
        mesh:
          files: ["${base-path}/internal/mesh/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: imports point down}
        source:
          files: ["${base-path}/internal/source/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/facts, desc: source knows nothing of Istio}
        facts:
          files: ["${base-path}/internal/facts/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/source, desc: imports point down}
        yaml:
          files: ["${base-path}/internal/yaml/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/source, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/facts, desc: imports point down}
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/cli, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/host, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/report, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/engine, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/functions, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/edit, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/fn, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/source, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/facts, desc: imports point down}
            - {pkg: meshpatch.dev/meshpatch/internal/yaml, desc: imports point down}
        function:
          files: ["${base-path}/functions/*/**", "!$test"]
          list-mode: lax
          # Go itself keeps other functions out of a function's internal packages.
          allow: [meshpatch.dev/meshpatch/functions/targetistio/internal]
          deny:
            - {pkg: meshpatch.dev/meshpatch/functions, desc: no function imports another; share code in internal/edit}
            - {pkg: meshpatch.dev/meshpatch/checks, desc: a function hosts no other topic's rules}
        check:
          files: ["${base-path}/checks/*/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/checks, desc: no check imports another; share answers in internal/mesh}
        no-io:
          files: ["${base-path}/{functions,checks,internal/edit,internal/fn,internal/mesh}/**", "!$test"]
          list-mode: lax
          # A release's post-renderers are applied in memory.
          allow: [meshpatch.dev/meshpatch/internal/source/build]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/source, desc: a function or check does not know where its input comes from}
            - {pkg: os$, desc: a function or check does no I/O}
            - {pkg: os/exec, desc: a function or check does no I/O}
        test-support:
          files: ["$all", "!$test", "!**/internal/testing/**", "!**/internal/tools/**", "!**/e2e/**"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/testing, desc: the product does not link test support}
            - {pkg: meshpatch.dev/meshpatch/internal/tools, desc: the product does not link its generators}
        independent-judge:
          files: ["${base-path}/internal/testing/proxymodel/**", "!$test"]
          deny:
            - {pkg: meshpatch.dev/meshpatch/internal/mesh, desc: a judge that shares the product's model shares its mistakes}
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
