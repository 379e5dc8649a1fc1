version: "2"

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, misspell, modernize, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: indent-error-flow
        - name: var-naming
          arguments: [[], [], [{skip-package-name-checks: true}]]
    # The kernel and what it evaluates take time and ids as facts.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: pure packages have no clock
    # Imports point inward: doors → admit, dispatch, reconcile → kernel, store, connector.
    depguard:
      rules:
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        public:
          files: ["**/client/*.go", "**/evidence/*.go", "${base-path}/worker/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/doorsill/doorsill/internal/base/canon, github.com/doorsill/doorsill/internal/base/deadline]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal, desc: public packages import nothing of the server}
        pure:
          files: ["**/internal/{kernel,contract,policy,input,expr,canon,money,glob,redact}/*.go", "!$test"]
          list-mode: lax
          allow: [net/url]
          deny:
            - {pkg: os, desc: pure packages do no I/O}
            - {pkg: net, desc: pure packages do no I/O}
            - {pkg: database, desc: pure packages do no I/O}
            - {pkg: crypto/rand, desc: pure packages take ids as facts}
            - {pkg: math/rand, desc: pure packages take ids as facts}
            - {pkg: github.com/doorsill/doorsill/internal/base/ids, desc: pure packages take ids as facts}
        inner:
          files: ["**/internal/{kernel,contract,policy,input,expr,release,source,connector}/**.go", "!$test"]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal/store, desc: imports point inward}
        core:
          files: ["**/internal/{kernel,contract,policy,input,expr,release,source,connector,store}/**.go", "!$test"]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal/engine, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/service/auth, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/engine/active, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/engine, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/service/notify, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/engine, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/engine, desc: imports point inward}
        behind-the-doors:
          files: ["**/internal/{kernel,contract,policy,input,expr,release,source,connector,store,admit,authority,deployment,dispatch,notify,reconcile,rollout,schedule,shadow}/**.go", "!$test"]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal/door, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/server, desc: imports point inward}
            - {pkg: github.com/doorsill/doorsill/internal/cli, desc: imports point inward}
        kinds:
          files: ["**/internal/{kernel,contract,policy,input,expr,release,source,connector,store,admit,authority,deployment,dispatch,reconcile,schedule}/*.go", "!$test"]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal/connector/, desc: the kinds of connector are passed in}
        doors:
          files: ["**/internal/door/**.go", "!$test"]
          deny:
            - {pkg: github.com/doorsill/doorsill/internal/store, desc: a door only translates}
            - {pkg: github.com/doorsill/doorsill/internal/connector, desc: a door only translates}
            - {pkg: github.com/doorsill/doorsill/internal/server, desc: imports point inward}
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(kernel|contract|policy|input|expr)/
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
