name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Run .ci/run
        run: |
          sudo git config --system --add safe.directory '*'
          sudo env "PATH=$PATH" WITHOUT_CORPUS=1 bash .ci/run

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: docker/setup-buildx-action@v3
      - name: Build the archives
        run: make dist
      - name: Push the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          make image ENGINE='docker buildx' IMAGE_FLAGS=--push PLATFORM=linux/amd64,linux/arm64 \
            IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION"
      - name: Publish the release
        run: gh release create "$VERSION" --verify-tag --generate-notes dist/*
