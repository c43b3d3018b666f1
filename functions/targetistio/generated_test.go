package targetistio

import (
	"testing"

	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// passUnchanged adds the filters that other functions generate, and holds TargetIstio to leaving them alone.
func passUnchanged(t *testing.T, input, gateway string, minors istio.Range) {
	t.Helper()
	input = edgetest.Output(t, setresponseheaders.Definition, "{set: {server: edge}, add: {vary: origin}, remove: [via], hosts: [shop.example], gateway: "+gateway+"}", input)
	input = edgetest.Output(t, rewriteauthredirects.Definition, "{hosts: [shop.example], gateway: "+gateway+"}", input)
	generated := func(stream string) *node.Node {
		list := node.List()
		for _, r := range fntest.Load(t, stream).Select("networking.istio.io", "EnvoyFilter") {
			if r.Annotation(fn.GeneratedBy) != "" {
				node.Append(list, r.Root())
			}
		}
		return list
	}
	want := generated(input)
	if len(want.Content) != 2 {
		t.Fatalf("got %d generated filters", len(want.Content))
	}
	for _, minor := range minors.Minors() {
		result := fntest.Run(t, Definition, "version: "+minor.String(), input)
		if result.Failed() || !node.Equal(generated(result.Output), want) {
			t.Errorf("on %s:\n%s", minor, result.Text())
		}
		for _, finding := range result.Findings {
			if finding.Resource.Annotation(fn.GeneratedBy) != "" {
				t.Errorf("on %s: %s", minor, finding.Text())
			}
		}
	}
}

func TestGeneratedFiltersPassOnEveryMinor(t *testing.T) {
	passUnchanged(t, edgetest.Gateway, "{}", istio.Supported)
}
