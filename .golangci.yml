version: "2"

run:
  # Its lock is machine-wide, and two checkouts may be linted at once.
  allow-parallel-runners: true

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
        no-cluster-access:
          files:
            - ${config-path}/store/**
            - ${config-path}/gc/plan/**
          deny:
            - pkg: k8s.io/client-go
              desc: store and gc/plan work on values, and never reach a cluster
        plan-before-collect:
          files:
            - ${config-path}/gc/plan/**
          deny:
            - pkg: inventoryd.dev/inventoryd/gc/collect
              desc: gc/collect carries out plans, so the import runs the other way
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
