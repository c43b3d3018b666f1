# The image and the release archives. The Makefile includes this file.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
REVISION ?= $(shell git rev-parse HEAD 2>/dev/null)

ENGINE ?= $(if $(shell command -v podman),podman,docker)
PODMAN = $(findstring podman,$(ENGINE))
IMAGE ?= localhost/meshpatch:dev
HOST_PLATFORM = linux/$(shell go env GOHOSTARCH)
PLATFORM ?= $(HOST_PLATFORM)
LOCAL_GO_IMAGE = localhost/meshpatch-go:$(shell go env GOVERSION)

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
SHIPPED = LICENSE README.md docs examples fnconfigs plugins schemas
# Each platform costs the lab some 15 CPU minutes. Envoy does not run on Windows.
LAB_PLATFORMS ?= $(filter-out windows/%,$(PLATFORMS))
LAB_BUILD_FLAGS ?= -trimpath
# Unpacked by root, the files would otherwise belong to whoever has the builder's uid.
TAR_OWNER = $(if $(findstring GNU,$(shell tar --version)),--owner=0 --group=0,--uid 0 --gid 0)

.PHONY: image go-image image-modules dist

ifdef OFFLINE
ifndef GO_IMAGE
GO_IMAGE = $(LOCAL_GO_IMAGE)
image: go-image
endif
image: image-modules
# podman 4.3 still calls the registry under --pull=false.
OFFLINE_FLAGS = $(if $(PODMAN),--pull-never) --network none --build-context modules=bin/modules
endif

# podman 4.3 leaves BUILDPLATFORM unset.
image: ## Build the image. OFFLINE=1 takes Go and the modules from this host.
	$(ENGINE) build --platform $(PLATFORM) --tag $(IMAGE) $(OFFLINE_FLAGS) $(IMAGE_FLAGS) \
		$(if $(GO_IMAGE),--build-arg GO_IMAGE=$(GO_IMAGE)) \
		$(if $(PODMAN),--build-arg BUILDPLATFORM=$(HOST_PLATFORM)) \
		--build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) .

go-image:
	@test "$$(go env GOHOSTOS)" = linux || { echo "This host's Go does not run on Linux: set GO_IMAGE." >&2; exit 1; }
	$(ENGINE) image inspect $(LOCAL_GO_IMAGE) >/dev/null 2>&1 || \
		tar -C "$$(go env GOROOT)" --transform 's,^,usr/local/go/,' -ch VERSION go.env bin lib pkg src | \
		$(ENGINE) import --change 'ENV PATH=/usr/local/go/bin' - $(LOCAL_GO_IMAGE)

image-modules:
	go mod vendor -o bin/modules/vendor

dist: ## Build an archive for each of PLATFORMS and LAB_PLATFORMS, and their checksums.
	mkdir -p $(DIST)
	rm -rf $(DIST)/meshpatch_* $(DIST)/meshpatch-lab_* $(DIST)/checksums.txt
	@set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		name=meshpatch_$(VERSION)_$${os}_$$arch; \
		echo "$(DIST)/$$name"; \
		mkdir $(DIST)/$$name; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST)/$$name/ ./cmd/meshpatch; \
		cp -R $(SHIPPED) $(DIST)/$$name; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch packaging/licenses.sh $(DIST)/$$name/licenses; \
		if [ $$os = windows ]; then (cd $(DIST) && zip -qr $$name.zip $$name); \
		else tar -C $(DIST) $(TAR_OWNER) -czf $(DIST)/$$name.tar.gz $$name; fi; \
		rm -r $(DIST)/$$name; \
	done
	@set -e; for platform in $(LAB_PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		name=meshpatch-lab_$(VERSION)_$${os}_$$arch; dir=$(abspath $(DIST))/$$name; \
		echo "$(DIST)/$$name"; \
		mkdir -p $$dir/docs $$dir/examples $$dir/lab; \
		export CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch; \
		go -C lab build $(LAB_BUILD_FLAGS) -ldflags '-s -w -X main.version=$(VERSION)' -o $$dir/ ./cmd/meshpatch-lab; \
		cp LICENSE $$dir; cp -R lab/schemas $$dir/lab; cp docs/lab.md $$dir/docs; cp -R examples/lab $$dir/examples; \
		(cd lab && ../packaging/licenses.sh $$dir/licenses ./cmd/meshpatch-lab); \
		tar -C $(DIST) $(TAR_OWNER) -czf $$dir.tar.gz $$name; \
		rm -r $$dir; \
	done
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) meshpatch*_* > checksums.txt
