package proxymodel_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

func TestPriorityOrdersAsEachMinorOfIstioDoes(t *testing.T) {
	const filter = `---
kind: EnvoyFilter
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  priority: %[3]d
  configPatches: [{applyTo: HTTP_FILTER, patch: {operation: ADD, value: {name: %[1]s}}}]
`
	stream := fmt.Sprintf(filter, "a", "web", 5) + fmt.Sprintf(filter, "b", "web", -5) + fmt.Sprintf(filter, "root", "istio-system", 0)
	for minor, want := range map[int]string{10: "root a b", 11: "root b a", 21: "root b a", 22: "b root a"} {
		config, err := proxymodel.Build(stream, proxymodel.Proxy{Namespace: "web", Minor: minor}, proxymodel.Routes())
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, added := range config.Filters[1:] {
			names = append(names, added.GetName())
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("1.%d: got %s, want %s", minor, got, want)
		}
	}
}

func TestSomeCasesHavePriorities(t *testing.T) {
	count := 0
	for seed := range uint64(seeds) {
		if strings.Contains(proxymodel.Generate(seed).Stream, "priority:") {
			count++
		}
	}
	if count < seeds/10 {
		t.Errorf("%d of %d cases have a priority", count, seeds)
	}
}
