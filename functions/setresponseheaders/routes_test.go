package setresponseheaders

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func httpRoute(filters string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: a}\nspec:\n  rules:\n  - filters: [" + filters + "]\n"
}

func virtualService(name, route string) string {
	return fmt.Sprintf("apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: %s}\nspec:\n  hosts: [a]\n  http: [%s]\n", name, route)
}

func TestOutcomes(t *testing.T) {
	const set, mirror = "set: {a: b}\n", "{type: RequestMirror},"
	removing := func(count int) string {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprint("h", i)
		}
		return "remove: [" + strings.Join(names, ",") + "]"
	}
	for name, c := range map[string]struct {
		spec, input string
		want        []string
	}{
		"16 filters":      {set, httpRoute(strings.Repeat(mirror, 15)), []string{"headers-edited"}},
		"17 filters":      {set, httpRoute(strings.Repeat(mirror, 16)), []string{"headers-no-room"}},
		"16 headers":      {removing(16), httpRoute(""), []string{"headers-edited"}},
		"17 headers":      {removing(17), httpRoute(""), []string{"headers-no-room"}},
		"4096 characters": {"set: {a: " + strings.Repeat("é", 4096) + "}", httpRoute(""), []string{"headers-edited"}},
		"4097 characters": {"set: {a: " + strings.Repeat("a", 4095) + "%}", httpRoute(""), []string{"headers-no-room"}},
		"two modifiers":   {set, httpRoute(strings.Repeat("{type: ResponseHeaderModifier},", 2)), []string{"field-malformed"}},
		"second cookie": {
			"add: {set-cookie: a=1}", virtualService("a", "{headers: {response: {add: {Set-Cookie: b=2}}}}"), []string{"headers-no-room"},
		},
		"null blocks":   {set, virtualService("a", "{headers: null}, {headers: {response: {set: null}}}"), []string{"headers-edited"}},
		"already there": {set, virtualService("a", "{headers: {response: {set: {A: b}}}}"), nil},
		"an owned route inside the mesh": {
			set, edgetest.Stream(virtualService("a", "{}"), virtualService("b, ownerReferences: [{kind: Job, controller: true}]", "{}")),
			[]string{"headers-route-owned", "headers-edited", "filter-target-unexposed"},
		},
		"a delegate with hosts inherits nothing": {
			set, edgetest.Stream(virtualService("a", "{delegate: {name: b}}"), virtualService("b", "{}")),
			[]string{"headers-delegate-unreached", "headers-edited", "headers-edited"},
		},
		"no routes":          {set, edgetest.Gateway, []string{"target-missing"}},
		"optional":           {set + "optional: true\ntargets: [{name: b}]\npathPrefix: /a", edgetest.Gateway, nil},
		"label differs":      {set + "targets: [{labels: {team: ''}}]", virtualService("a", "{}"), []string{"target-missing"}},
		"prefix for a route": {set + "targets: [{name: a}]\npathPrefix: /a", virtualService("a", "{}"), []string{"headers-prefix-on-route"}},
	} {
		if result := fntest.Run(t, Definition, c.spec, c.input); result.Err != nil || !slices.Equal(result.Codes(), c.want) {
			t.Errorf("%s: want %v, got\n%s", name, c.want, result.Text())
		}
	}
}

// The time for each route should be the same at both sizes.
func BenchmarkEveryRoute(b *testing.B) {
	for _, count := range []int{1500, 15000} {
		services := make([]string, count)
		for i := range services {
			services[i] = virtualService(fmt.Sprint("s", i), "{route: [{destination: {host: a}}]}")
		}
		input := edgetest.Stream(services...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if result := fntest.Run(b, Definition, "set: {a: b}", input); len(result.Findings) != count {
					b.Fatalf("edited %d: %v", len(result.Findings), result.Err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/route")
		})
	}
}
