GO            ?= go
GOLANGCI_LINT ?= golangci-lint
PREFIX        ?= /usr/local
BINDIR        ?= $(PREFIX)/bin
VERSION       ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

.PHONY: build test lint demo generate install

build:
	$(GO) build -ldflags "-X inventoryd.dev/inventoryd/internal/version.Version=$(VERSION)" -o bin/inventoryd ./cmd/inventoryd

# One package at a time, because each may run a control plane of its own.
test:
	$(GO) test -race -p 1 -timeout 80m ./...

lint:
	$(GO) vet ./...
	$(GOLANGCI_LINT) run

demo: build
	$(GO) run ./internal/demo bin/inventoryd

generate:
	$(GO) generate ./...

# kubectl takes the second name for its plugin `kubectl inventoryd`.
install: build
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 0755 bin/inventoryd "$(DESTDIR)$(BINDIR)/inventoryd"
	ln -sf inventoryd "$(DESTDIR)$(BINDIR)/kubectl-inventoryd"
