package targetistio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// crowdMember is an EnvoyFilter with a patch for each step: an operation, its anchor and the name of its filter. Port 0 is every port.
func crowdMember(name string, priority, port int, steps ...string) string {
	text := fmt.Sprintf("---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: %s, namespace: web}\n"+
		"spec:\n  priority: %d\n  configPatches:\n", name, priority)
	onPort := ""
	if port != 0 {
		onPort = fmt.Sprintf("portNumber: %d, ", port)
	}
	for _, step := range steps {
		words, value := strings.Fields(step), ""
		if len(words) > 2 {
			value = fmt.Sprintf(", value: {name: %s, typed_config: {'@type': %s}}", words[2], envoy.TypeURL(envoy.LuaType))
		}
		text += fmt.Sprintf("  - applyTo: HTTP_FILTER\n    match: {context: GATEWAY, listener: {%sfilterChain: {filter: {name: %s, subFilter: {name: %s}}}}}\n"+
			"    patch: {operation: %s%s}\n", onPort, envoy.ConnectionManager, words[1], words[0], value)
	}
	return text
}

const insertAuth, removeAuth, needAuth = "INSERT_BEFORE " + envoy.Router + " auth", "REMOVE auth", "INSERT_AFTER auth log"

func crowd(member func(name string, i int) string) string {
	var text strings.Builder
	for i := 1; i <= 60; i++ {
		text.WriteString(member(fmt.Sprint("f", i), i))
	}
	return text.String()
}

// unlikeCrowd has no two EnvoyFilters in a row that do the same.
func unlikeCrowd() string {
	return crowd(func(name string, i int) string {
		return crowdMember(name, i, 0, []string{insertAuth, removeAuth}[i%2], insertAuth, needAuth)
	})
}

func TestAnchorsInACrowd(t *testing.T) {
	ports := crowd(func(name string, i int) string { return crowdMember(name, i, 8000+i, removeAuth, insertAuth, needAuth) })
	priorities := crowd(func(name string, i int) string { return crowdMember(name, 10*i, 0, removeAuth, insertAuth, needAuth) })
	removals := crowd(func(name string, i int) string { return crowdMember(name, 10*i, 0, insertAuth, removeAuth) })
	for name, c := range map[string]struct{ input, want string }{
		"a port each":         {ports, ""},
		"removed on one port": {ports + crowdMember("x", 70, 8030, removeAuth) + crowdMember("y", 71, 8030, needAuth) + crowdMember("z", 71, 8031, needAuth), "y"},
		"a priority each":     {priorities, ""},
		"before them all":     {priorities + crowdMember("y", 1, 0, needAuth) + crowdMember("z", 305, 0, needAuth), "y"},
		"removed in between": {
			priorities + crowdMember("x", 301, 0, removeAuth) + crowdMember("y", 302, 0, needAuth) + crowdMember("z", 455, 0, needAuth), "y",
		},
		"inserted in between": {
			removals + crowdMember("x", 301, 0, insertAuth) + crowdMember("z", 302, 0, needAuth) + crowdMember("y", 455, 0, needAuth), "y",
		},
	} {
		result := fntest.Run(t, Definition, "version: 1.31", c.input)
		var got []string
		for _, f := range result.Findings {
			if strings.HasPrefix(f.Rule.Code, "anchor-") {
				got = append(got, f.Resource.Name())
			}
		}
		if result.Failed() || strings.Join(got, " ") != c.want {
			t.Errorf("%s: want a missing anchor in %q, got:\n%s", name, c.want, result.Text())
		}
	}
}

func TestAnAnchorPastTheLimitIsNotCalledFine(t *testing.T) {
	result := fntest.Run(t, Definition, "version: 1.31", unlikeCrowd())
	if codes := result.Codes(); !slices.Contains(codes, "anchor-not-checked") || slices.Contains(codes, "anchor-unmatched") {
		t.Errorf("got:\n%s", result.Text())
	}
}
