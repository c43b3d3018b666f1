package matches

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

const editsPerChain = 10

// chainEdits draws patches that insert, remove and replace the filters of one chain, each in an EnvoyFilter with its own priority.
// Between them are probes, which insert a filter that no other patch touches.
func (w *world) chainEdits(target pods, context string) (text string) {
	const router = "envoy.filters.http.router"
	names := []string{"first", "second", "envoy.filters.http.cors", "envoy.filters.http.fault"}
	for i := range editsPerChain {
		name, anchor := fmt.Sprintf("edit%d", i), pick(w, names...)
		operation, filter := pick(w, "REMOVE", "REPLACE", "REPLACE", "INSERT_AFTER"), pick(w, names...)
		switch {
		case i < 2:
			anchor, operation, filter = router, "INSERT_BEFORE", names[i]
		case i > 3 && w.IntN(3) > 0:
			name = fmt.Sprintf("probe%d", i)
			operation, filter = pick(w, "INSERT_BEFORE", "INSERT_AFTER"), name
		}
		value := fmt.Sprintf(", value: {name: %s, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, "+
			"max_request_bytes: 1}}", filter)
		if operation == "REMOVE" {
			value = ""
		}
		text += fmt.Sprintf("---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: %s, namespace: %s}\n"+
			"spec: {%s, priority: %d, configPatches: [{applyTo: HTTP_FILTER, patch: {operation: %s%s},\n"+
			"  match: {context: %s, listener: {filterChain: {filter: {name: %s, subFilter: {name: %s}}}}}}]}\n",
			name, target.namespace, target.attachment, i, operation, value, context, manager, anchor)
	}
	return text
}

func TestIstioAgreesOnAnchorsAfterRemoveAndReplace(t *testing.T) {
	w := newWorld(firstSeed())
	mesh := w.text.String()
	var inputs []string
	for range meshes {
		inputs = append(inputs, w.chainEdits(ingress, "GATEWAY"), w.chainEdits(sidecar, "SIDECAR_INBOUND"))
	}
	var effective, idle int
	for i, report := range lab.InspectEach(t, mesh, inputs, "--no-envoy") {
		if report.Error != "" {
			t.Fatal(report.Error)
		}
		said := reported(t, mesh+inputs[i], report.Istio)
		for _, patch := range report.Patches {
			_, name, _ := strings.Cut(patch.EnvoyFilter, "/")
			if !strings.HasPrefix(name, "probe") {
				continue
			}
			works := len(patch.Changes) > 0
			if works {
				effective++
			} else {
				idle++
			}
			if works != (said[name] == "") {
				t.Errorf("%s takes effect: %t; check says %q\n%s", name, works, said[name], inputs[i])
			}
		}
	}
	t.Logf("%d probes take effect, and %d do not", effective, idle)
	if effective < meshes || idle < meshes {
		t.Errorf("want at least %d of each kind", meshes)
	}
}
