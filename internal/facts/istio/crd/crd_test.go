package crd

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestCheck(t *testing.T) {
	for _, test := range []struct {
		minor            istio.Minor
		kind, spec, want string
	}{
		{22, "EnvoyFilter", `{"workload_selector": {}}`, "spells it workloadSelector"},
		{9, "EnvoyFilter", `{"workload_selector": {"labels": {"a": "b"}}}`, ""},
		{9, "Gateway", `{"servers": [{"default_endpoint": "a"}]}`, "spells it defaultEndpoint"},
		{22, "EnvoyFilter", `{"priority": "1"}`, "takes a whole number"},
		{22, "EnvoyFilter", `{"configPatches": [{"patch": {"value": {"any": [1]}}}], "priority": null}`, ""},
		{22, "EnvoyFilter", `{"configPatches": [null]}`, "an item of configPatches cannot be empty"},
		{22, "Gateway", `{"selector": {"version": 1}}`, "takes a string"},
		{22, "Gateway", `{"servers": [{"tls": {"mode": "SIMPEL"}}]}`, `did you mean "SIMPLE"`},
		{18, "Gateway", `{"servers": [{"tls": {"mode": "OPTIONAL_MUTUAL"}}]}`, "tls.mode=OPTIONAL_MUTUAL"},
		{14, "VirtualService", `{"http": [{"directResponse": {"status": 200}}]}`, "http.directResponse"},
		{15, "VirtualService", `{"http": [{"directResponse": {"status": 200}}]}`, ""},
	} {
		spec, err := node.ParseJSON([]byte(test.spec))
		if err != nil {
			t.Fatal(err)
		}
		faults := Lookup("networking.istio.io", test.kind).Check(spec, "spec", istio.Only(test.minor).Set())
		if len(faults) != min(1, len(test.want)) || len(faults) > 0 && !strings.Contains(faults[0].Text, test.want) {
			t.Errorf("%s on %s: got %v, want %q", test.spec, test.minor, faults, test.want)
		}
	}
}

// A new minor that adds to the EnvoyFilter's spec fails here, until someone has read what istiod does with that.
func TestEachPartOfAPatchHasItsFacts(t *testing.T) {
	patch := Lookup("networking.istio.io", "EnvoyFilter").Spec.At("configPatches.[]")
	var leaves func(path string, s *Schema)
	leaves = func(path string, s *Schema) {
		at := slices.IndexFunc(istio.MatchFields, func(f istio.MatchField) bool { return f.Path == path })
		if len(s.Parts) == 0 && (at < 0 || !(istio.MatchFields[at].Set & istio.From(istio.Oldest)).Within(s.Minors)) {
			t.Errorf("istio.MatchFields lacks %s, or has istiod read it before the CRD has it", path)
		}
		for name, part := range s.Parts {
			leaves(path+"."+name, part)
		}
	}
	for name, s := range patch.At("match").Parts {
		if !slices.Contains([]string{"context", "proxy", "waypoint"}, name) {
			leaves(name, s)
		}
	}
	acts := map[string]istio.Set{}
	for applyTo, hasApplyTo := range patch.At("applyTo").Enum {
		for operation, hasOperation := range patch.At("patch.operation").Enum {
			applies := istio.Applies(applyTo, operation).Set & istio.From(istio.Oldest)
			acts[applyTo], acts[operation] = acts[applyTo]|applies, acts[operation]|applies
			if !applies.Within(hasApplyTo & hasOperation) {
				t.Errorf("%s of %s applies before the CRD has it", operation, applyTo)
			}
		}
	}
	for name, minors := range acts {
		if minors == 0 && name != "INVALID" {
			t.Errorf("istio.Applies knows nothing of %s", name)
		}
	}
}
