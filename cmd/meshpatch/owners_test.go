package main

import (
	"strings"
	"testing"
)

func TestCopiesOfDifferentOwnersAreNamed(t *testing.T) {
	inTree(t, overlay("", "prod/kustomization.yaml", "resources: [sub/host.yaml]"))
	if got := meshpatch("", mergeFirst+" --no-render --diff -f ."); !strings.Contains(got.err, "[merge-copies-apart]") {
		t.Errorf("%+v", got)
	}
}
