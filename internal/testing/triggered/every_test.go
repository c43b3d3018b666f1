//go:build triggered

package triggered_test

import (
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
)

// It runs after all other tests, as the last step of "make test".
func TestSomeTestTriggersEachCode(t *testing.T) {
	codes, err := triggered.Codes()
	if err != nil {
		t.Fatalf("%v; run this through make test", err)
	}
	for _, rule := range functions.All().Rules() {
		if !slices.Contains(codes, rule.Code) {
			t.Errorf("no test triggers %s; add a case that does, through fntest or the command", rule.Code)
		}
	}
}
