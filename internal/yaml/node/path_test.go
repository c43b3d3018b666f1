package node

import (
	"slices"
	"testing"
)

func TestAKeyWithDotsOrBracketsStaysOneStep(t *testing.T) {
	labels := PathOf("metadata", "labels")
	odd := labels.Key("a.b/c[0]")
	if odd.Parent() != labels || odd.IsItem() || !odd.FirstItem().IsTop() || !odd.Is("metadata", "labels", "a.b/c[0]") {
		t.Errorf("%s has the keys %q", odd, odd.Keys())
	}
	if !odd.Within(labels) || !odd.Within(Path{}) || odd.Within(PathOf("metadata", "label")) || labels.Within(odd) {
		t.Errorf("%s is within the wrong paths", odd)
	}
}

func TestPathThroughLists(t *testing.T) {
	rule := PathOf("spec", "rules").Item(12)
	path := rule.Key("to").ItemWith("port=80").Key("name")
	if path.String() != "spec.rules[12].to[port=80].name" || path.FirstItem() != rule || path.Within(rule.Parent().Item(1)) {
		t.Errorf("%s is in %s", path, path.FirstItem())
	}
	if !slices.Equal(path.Keys(), []string{"spec", "rules", "to", "name"}) || !path.EndsIn("to", "name") || rule.EndsIn("x", "spec", "rules") {
		t.Errorf("%s has the keys %q", path, path.Keys())
	}
}
