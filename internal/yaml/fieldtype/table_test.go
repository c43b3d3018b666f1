package fieldtype

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A kind is expanded on first use, so a fault in its entry would otherwise show only there.
func TestEveryKindExpands(t *testing.T) {
	if _, err := manifest.ParseText(typesText); err != nil {
		t.Fatal(err)
	}
	for kind, typed := range types() {
		if node.Text(typed(), "metadata", "name") != "scalar" || kind != "" && len(typed().Content) < 4 {
			t.Errorf("%q has %s", kind, node.JSON(typed()))
		}
	}
}
