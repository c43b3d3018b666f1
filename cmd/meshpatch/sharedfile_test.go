package main

import (
	"fmt"
	"testing"
)

func TestAPlainFileThatOneClusterWantsUnchangedStaysInEitherOrder(t *testing.T) {
	const settings = "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec:\n  clusters:\n" +
		"  - {name: a, istio: '%s', units: [{path: shared}]}\n  - {name: b, istio: '%s', units: [{path: shared}]}\n"
	for older, text := range map[string]string{"a": fmt.Sprintf(settings, "1.16", "1.22"), "b": fmt.Sprintf(settings, "1.22", "1.16")} {
		inTree(t, map[string]string{".meshpatch.yaml": text, "shared/a.yaml": oldFilter("a")})
		refused(t, "run target-istio -w -f .", "shared on "+older+" needs other changes in shared/a.yaml")
	}
}
