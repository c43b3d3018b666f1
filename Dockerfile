# Any image with Go on its PATH will do: no step needs a shell.
ARG GO_IMAGE=docker.io/library/golang:1.26

# Empty, unless an offline build replaces it with a directory that holds vendor/.
FROM scratch AS modules
WORKDIR /

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
ENV CGO_ENABLED=0 GOOS=${TARGETOS} GOARCH=${TARGETARCH} \
    GOCACHE=/cache/build GOMODCACHE=/cache/modules GOTMPDIR=/cache \
    GOFLAGS="-trimpath '-ldflags=-s -w -X main.version=${VERSION}'"
WORKDIR /src
COPY --from=modules / ./
COPY . ./
RUN --mount=type=cache,id=meshpatch,target=/cache ["go", "build", "-o", "/meshpatch", "./cmd/meshpatch"]

FROM scratch
ARG VERSION=dev
ARG REVISION
LABEL org.opencontainers.image.title="meshpatch" \
      org.opencontainers.image.description="KRM functions that patch generated Istio manifests" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
# kpt and kustomize ask for the user nobody by name. Kubernetes' runAsNonRoot needs the number.
COPY packaging/passwd /etc/passwd
COPY LICENSE /LICENSE
COPY --from=build /meshpatch /usr/local/bin/meshpatch
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/meshpatch"]
