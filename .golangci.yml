version: "2"

run:
  # Its lock is machine-wide, and two checkouts may be linted at once.
  allow-parallel-runners: true
  build-tags: [browser]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - unconvert
  settings:
    depguard:
      rules:
        # The types that everyone shares.
        leaves:
          list-mode: lax
          files: ["!$test", "${config-path}/model/**", "${config-path}/api/v1alpha1/**", "${config-path}/api/wire/**"]
          allow:
            - inventoryd.dev/inventoryd/model
          deny:
            - {pkg: inventoryd.dev/inventoryd/, desc: "imports run one way: see docs/development.md"}
        # The packages that decide work on values.
        pure:
          list-mode: lax
          files: ["!$test", "${config-path}/sync/match/**", "${config-path}/sync/preset/**", "${config-path}/sync/origin/**", "${config-path}/gc/graph/**", "${config-path}/gc/plan/**", "${config-path}/gc/phase/**"]
          allow:
            - inventoryd.dev/inventoryd/model
            - inventoryd.dev/inventoryd/api/v1alpha1
            - inventoryd.dev/inventoryd/sync/match
            - inventoryd.dev/inventoryd/sync/preset
            - inventoryd.dev/inventoryd/sync/origin
            - inventoryd.dev/inventoryd/gc/graph
            - inventoryd.dev/inventoryd/gc/plan
            - inventoryd.dev/inventoryd/gc/phase
          deny:
            - {pkg: inventoryd.dev/inventoryd/, desc: "imports run one way: see docs/development.md"}
            - {pkg: k8s.io/client-go, desc: "a pure package reaches no cluster"}
            - {pkg: net/http, desc: "a pure package reaches no cluster"}
            - {pkg: os, desc: "a pure package touches no disk"}
        # The store knows only the model.
        store:
          list-mode: lax
          files: ["!$test", "${config-path}/store/**", "${config-path}/migrations/**"]
          allow:
            - inventoryd.dev/inventoryd/model
            - inventoryd.dev/inventoryd/store
            - inventoryd.dev/inventoryd/migrations
            - inventoryd.dev/inventoryd/internal/pace
          deny:
            - {pkg: inventoryd.dev/inventoryd/, desc: "imports run one way: see docs/development.md"}
            - {pkg: k8s.io/client-go, desc: "the store reaches no cluster"}
        # Observing comes before all that acts.
        observe:
          list-mode: lax
          files: ["!$test", "${config-path}/sync/observe/**"]
          allow:
            - inventoryd.dev/inventoryd/model
            - inventoryd.dev/inventoryd/api/v1alpha1
            - inventoryd.dev/inventoryd/store
            - inventoryd.dev/inventoryd/internal/kube
            - inventoryd.dev/inventoryd/internal/pace
            - inventoryd.dev/inventoryd/sync/match
            - inventoryd.dev/inventoryd/sync/preset
            - inventoryd.dev/inventoryd/sync/origin
            - inventoryd.dev/inventoryd/gc/graph
            - inventoryd.dev/inventoryd/gc/plan
            - inventoryd.dev/inventoryd/gc/phase
          deny:
            - {pkg: inventoryd.dev/inventoryd/, desc: "imports run one way: see docs/development.md"}
        # gc and sync know nothing of api but its types, and nothing of the wiring.
        act:
          list-mode: lax
          files: ["!$test", "${config-path}/gc/**", "${config-path}/sync/**"]
          allow:
            - inventoryd.dev/inventoryd/api/v1alpha1
          deny:
            - {pkg: inventoryd.dev/inventoryd/api, desc: "imports run one way: see docs/development.md"}
            - {pkg: inventoryd.dev/inventoryd/internal/cli, desc: "imports run one way: see docs/development.md"}
            - {pkg: inventoryd.dev/inventoryd/internal/daemon, desc: "imports run one way: see docs/development.md"}
            - {pkg: inventoryd.dev/inventoryd/internal/testenv, desc: "test support does not ship"}
        # The API knows nothing of the wiring.
        api:
          files: ["!$test", "${config-path}/api/**"]
          deny:
            - {pkg: inventoryd.dev/inventoryd/internal/cli, desc: "imports run one way: see docs/development.md"}
            - {pkg: inventoryd.dev/inventoryd/internal/daemon, desc: "imports run one way: see docs/development.md"}
            - {pkg: inventoryd.dev/inventoryd/internal/testenv, desc: "test support does not ship"}
  exclusions:
    presets:
      # Unchecked errors of Close, Flush, os.Remove and printing.
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
