package node

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

func TestBoundRefusesAsExpandDoesWithoutCopying(t *testing.T) {
	var laughs strings.Builder
	laughs.WriteString("a0: &a0 [x]\n")
	for i := range 9 {
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for name, text := range map[string]string{
		"many nodes":  laughs.String(),
		"long string": "a: &a " + strings.Repeat("x", 1000*bytesPerNode) + "\nb: [" + strings.Repeat("*a,", 300) + "]\n",
		"cycle":       "a: &a [*a]\n",
	} {
		var document Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, want := Expand(&document, &Budget{})
		var got error
		allocations := testing.AllocsPerRun(1, func() { got = Bound(&document, &Budget{}) })
		if got == nil || want == nil || got.Error() != want.Error() {
			t.Errorf("%s: Bound gives %v, and Expand %v", name, got, want)
		}
		if allocations > 50 {
			t.Errorf("%s: Bound allocates %v times", name, allocations)
		}
	}
}
