package mergeduplicates

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestEachCopySaysWhetherItAddedSomething(t *testing.T) {
	result := fntest.Run(t, Definition, "onConflict: first", servicesOf(
		"spec: {ports: [{name: a, port: 1}]}",
		"spec: {ports: [{name: b, port: 2}]}",
		"spec: {ports: [{port: 2}]}",
		"spec: {ports: [{name: b, port: 3}]}",
		"spec: {ports: [{name: c, port: 3}]}",
		"spec: {ports: [{port: 1, appProtocol: http}]}",
		"spec: {ports: [{name: a, port: 4}]}",
		"  labels: {a: b}",
		"  labels: {a: c}"))
	var changes []string
	for _, finding := range result.Findings {
		if finding.Rule == duplicate {
			changes = append(changes, strings.Fields(finding.Change)[0])
		}
	}
	if got := strings.Join(changes, " "); got != "merged removed removed merged merged removed merged removed" {
		t.Errorf("got %s\n%s", got, result.Text())
	}
	want := parse(t, "[{name: a, port: 1, appProtocol: http}, {name: b, port: 2}, {name: c, port: 3}]")
	if got := node.Get(parse(t, result.Output), "spec", "ports"); !node.Equal(got, want) {
		t.Errorf("got %s", node.JSON(got))
	}
}

func TestALateCopyCannotTakeAPortsBackendConfig(t *testing.T) {
	bodies := []string{backend(`{"ports":{"b":"iap"}}`, "{name: a, port: 1}"), "spec: {ports: [{name: b, port: 2}]}", "spec: {ports: [{name: c, port: 3}]}"}
	wantCodes(t, fntest.Run(t, Definition, "onConflict: last", servicesOf(bodies...)))
	renamed := append(bodies, "spec: {ports: [{name: d, port: 2}]}")
	wantCodes(t, fntest.Run(t, Definition, "onConflict: last", servicesOf(renamed...)), "merge-value-dropped", "merge-backend-lost")
}

func TestAKeyIsFoundAfterAnotherWasRemoved(t *testing.T) {
	result := fntest.Run(t, Definition, "onConflict: last", copiesOf("v1", "Secret",
		"stringData: {a: x, b: x}", "stringData: {c: x}", "data: {a: eQ==}\nstringData: {d: x}", "stringData: {b: z, d: z}"))
	if got := node.Get(parse(t, result.Output), "stringData"); !node.Equal(got, parse(t, "{b: z, c: x, d: z}")) {
		t.Errorf("got %s", node.JSON(got))
	}
}

func BenchmarkCopies(b *testing.B) {
	for name, body := range map[string]string{
		"annotations": "  annotations: {a%[1]d: b}",
		"ports":       "spec: {ports: [{name: p%[1]d, port: %[1]d}]}",
		"conflicts":   "  labels: {a: v%[1]d, b%[1]d: c}",
	} {
		for _, copies := range []int{500, 5000} {
			var input strings.Builder
			for i := range copies {
				input.WriteString(servicesOf(fmt.Sprintf(body, i+1)))
			}
			b.Run(fmt.Sprint(name, "/", copies), func(b *testing.B) {
				for b.Loop() {
					if result := fntest.Run(b, Definition, "onConflict: first", input.String()); result.Failed() {
						b.Fatal(result.Text())
					}
				}
			})
		}
	}
}
