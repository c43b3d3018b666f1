export CGO_ENABLED := 0

CORPUS := $(or $(MESHPATCH_CORPUS),../shared/corpus)

include release.mk

.DEFAULT_GOAL := build
.PHONY: build lab demo test test-lab test-corpus e2e lint fuzz bench generate

build:
	go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/meshpatch ./cmd/meshpatch

# A module of its own, since it links Istio.
lab:
	go -C lab build -ldflags '-s -w -X main.version=$(VERSION)' -o ../bin/meshpatch-lab ./cmd/meshpatch-lab

demo: build
	bin/meshpatch run -c examples/demo/meshpatch.yaml -f examples/demo/manifests --diff

# The tests note each finding code that they trigger, so none may come from the cache. The last step fails for a code that none did.
test: export MESHPATCH_TRIGGERED := $(CURDIR)/bin/triggered.txt
test:
	mkdir -p bin && rm -f "$$MESHPATCH_TRIGGERED"
	go test -count=1 ./...
	go test -count=1 -tags triggered ./internal/testing/triggered

test-lab:
	go -C lab test ./...

# Needs the corpus of real manifests: see docs/contributing.md.
test-corpus:
	go test -tags corpus -run Corpus ./...

# Those that need the corpus join in where it is there. The test cache cannot see the binary that these tests build.
e2e: lab
	cd e2e && MESHPATCH_LAB=$(CURDIR)/bin/meshpatch-lab go test -count=1 -timeout 40m $(if $(wildcard $(CORPUS)),-tags corpus) ./...

# A cache of this checkout's own, for the reason that .ci/run gives.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	golangci-lint run ./...
	for module in $$(find e2e lab -name go.mod); do (cd $$(dirname $$module) && golangci-lint run ./...) || exit; done

# Rewrites golden files, schemas and generated docs. Read the diff before you commit it.
generate:
	UPDATE=1 go test ./...
	UPDATE=1 go -C lab test ./internal/suite

FUZZTIME ?= 1m
fuzz:
	go test ./internal/yaml/manifest -run '^$$' -fuzz FuzzSplit -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/yaml/manifest -run '^$$' -fuzz FuzzOutline -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/yaml/manifest -run '^$$' -fuzz FuzzPlain -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/yaml/manifest -run '^$$' -fuzz FuzzValid -fuzztime $(FUZZTIME) -fuzzminimizetime 2s
	go test ./internal/yaml/splice -run '^$$' -fuzz FuzzRewrite -fuzztime $(FUZZTIME) -fuzzminimizetime 2s

bench: build lab
	go run ./internal/tools/bench -meshpatch bin/meshpatch -corpus $(CORPUS) $(BENCH)
