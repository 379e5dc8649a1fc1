version: "2"

# The import rules between folders are in e2e/layout.
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, modernize, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    gocritic:
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/e2e/layout/lint.go
          failOn: all
    misspell:
      ignore-rules: [cancelled, cancelling]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: indent-error-flow
        - name: var-naming
          arguments: [[], [], [{skip-package-name-checks: true}]]
    # The kernel, and what it evaluates, must be pure. The time and ids are passed in.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure packages do not read the clock
    depguard:
      rules:
        pure:
          files:
            - "**/internal/kernel/**.go"
            - "**/internal/release/{contract,policy,schema,expr}/*.go"
            - "**/internal/base/{canon,money,glob,redact}/*.go"
            - "!$test"
          list-mode: lax
          allow: [net/url, net/netip]
          deny:
            - {pkg: os, desc: pure packages do no I/O}
            - {pkg: net, desc: pure packages do no I/O}
            - {pkg: database, desc: pure packages do no I/O}
            - {pkg: crypto/rand, desc: pure packages are passed their ids}
            - {pkg: math/rand, desc: pure packages are passed their ids}
            - {pkg: github.com/doorsill/doorsill/internal/base/ids, desc: pure packages are passed their ids}
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(kernel|release/(contract|policy|schema|expr))/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/doorsill/doorsill]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
