GO            ?= go
GOLANGCI_LINT ?= golangci-lint
PREFIX        ?= /usr/local
BINDIR        ?= $(PREFIX)/bin
VERSION       ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS     ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST          ?= dist
PACKAGES      ?= ./...
BENCH         ?= .
FUZZTIME      ?= 10s

.PHONY: build test browser lint demo crash faults explore origins fuzz bench generate dist install

build:
	$(GO) build -ldflags "-X inventoryd.dev/inventoryd/internal/version.Version=$(VERSION)" -o bin/inventoryd ./cmd/inventoryd

# Two packages at a time, because each may run a control plane of its own.
# No cached results: Go cannot see that a test builds the binary and runs it.
# The exploration of the state machine has one goroutine, so the race detector would only slow it.
EXPLORATION := TestEveryReachableState|TestTheExplorationNotices
test:
	$(GO) test -count=1 -race -p 2 -parallel 4 -timeout 80m -skip '$(EXPLORATION)' $(TESTFLAGS) $(PACKAGES)
	$(if $(filter ./... ./gc/phase,$(PACKAGES)),$(GO) test -count=1 -run '$(EXPLORATION)' ./gc/phase)

# It needs Chromium or Chrome: on PATH, or named in CHROMIUM.
browser:
	$(GO) test -count=1 -tags browser ./e2e/browser $(TESTFLAGS)

lint:
	$(GO) vet -tags browser ./...
	$(GOLANGCI_LINT) run

# UI=1 leaves the web page open at the end.
demo: build
	$(GO) run ./hack/demo $(if $(filter-out 0,$(UI)),-ui) bin/inventoryd

crash:
	$(GO) test -count=1 -timeout 0 -v -run TestCrash ./e2e/crash -rounds 1000

faults:
	$(GO) test -count=1 -timeout 0 -parallel 4 -v ./e2e/faults -sample 0

explore:
	$(GO) test -count=1 -timeout 0 -v -run TestEveryReachableState ./gc/phase -depth 2

origins:
	$(GO) test -count=1 -timeout 0 -v ./e2e/origin -per-kind 100 -downtime 60s

# go test fuzzes one target at a time.
fuzz:
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ target; do \
		$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit; \
	done

bench:
	$(GO) test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 0 ./e2e/speed $(TESTFLAGS)

generate:
	$(GO) generate ./...

dist:
	$(GO) run ./hack/dist -version "$(VERSION)" -out "$(DIST)" $(PLATFORMS)

# kubectl takes the second name for its plugin `kubectl inventoryd`.
install: build
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 0755 bin/inventoryd "$(DESTDIR)$(BINDIR)/inventoryd"
	ln -sf inventoryd "$(DESTDIR)$(BINDIR)/kubectl-inventoryd"
