package targetistio

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// BenchmarkWorkloads downgrades one pair of EnvoyFilters for each of many workloads in one namespace.
func BenchmarkWorkloads(b *testing.B) {
	one := fixture(b, "dispatcher-overlaps", "input.yaml")
	for _, count := range []int{100, 1000} {
		var input strings.Builder
		for i := range count {
			own := strings.NewReplacer("app: edge", fmt.Sprint("app: edge", i), "name: scripts", fmt.Sprint("name: scripts", i), "name: routes", fmt.Sprint("name: routes", i))
			input.WriteString("---\n" + own.Replace(one))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if result := fntest.Run(b, Definition, "version: 1.14", input.String()); result.Failed() {
					b.Fatal(result.Text())
				}
			}
		})
	}
}
