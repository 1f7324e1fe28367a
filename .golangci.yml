version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - unparam
    - usetesting
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(net\.(Dial.*|Dialer)|tls\.(Dial.*|Dialer)|http\.(Client|Transport|DefaultClient|DefaultTransport|Get|Head|Post|PostForm))$
          msg: an address that a tenant or a workflow chose must go through internal/egress
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # These reach only addresses that the operator or the person at the terminal chose.
      - path: (_test\.go$|^(bench|cmd|conformance|e2e|examples)/|^internal/(client|egress|mail|mcpwrap|oidc|[a-z/]*test)/)
        linters: [forbidigo]
      # Every command of the machine has one signature, and only some can be refused.
      - path: ^internal/runs/machine/
        text: '\)\.run - result 0'
        linters: [unparam]
      - path: _test\.go$
        linters: [bodyclose, unparam]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/wophost/wophost
