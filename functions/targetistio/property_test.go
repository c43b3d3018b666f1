package targetistio

import (
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

const seeds = 250

// rareSeeds make shapes that the first seeds lack: a disabled ext_authz, an inserted route that falls back,
// and entries under one key whose order changes when priority starts to span the root namespace.
var rareSeeds = []uint64{495, 5445, 1258, 1546, 511, 1998}

func TestEveryRouteRunsTheSameScriptsAfterARewrite(t *testing.T) {
	outcomes := map[string]int{}
	all := slices.Clone(rareSeeds)
	for seed := range uint64(seeds) {
		all = append(all, seed)
	}
	for _, seed := range all {
		c := proxymodel.Generate(seed)
		result := fntest.Run(t, Definition, c.Spec(), c.Stream)
		if result.Err != nil {
			t.Fatalf("seed %d: %v", seed, result.Err)
		}
		if result.Failed() {
			outcomes["refused"]++
			outcomes[result.Findings[slices.IndexFunc(result.Findings, func(f *fn.Finding) bool { return f.Severity == fn.Error })].Rule.Code]++
			continue
		}
		for _, code := range slices.Compact(slices.Sorted(slices.Values(result.Codes()))) {
			outcomes[code]++
		}
		if again := fntest.Run(t, Definition, c.Spec(), result.Output); again.Output != result.Output {
			t.Errorf("seed %d, %q: a second run changed the output:\n%s", seed, c.Spec(), again.Text())
		}
		if slices.Contains(result.Codes(), "lua-metadata-on-redirects") {
			c.First = int(istio.LuaMetadataOnRedirects.First())
		}
		if err := c.Compare(t, luatest.Gopher, result.Output); err != nil {
			t.Errorf("seed %d, %q: %v", seed, c.Spec(), err)
		}
	}
	t.Log(outcomes)
	if outcomes["refused"] > seeds/5 {
		t.Errorf("%d of %d cases were refused", outcomes["refused"], seeds)
	}
	for _, code := range []string{
		"lua-route-key", "lua-redirect-profile", "lua-global-name", "route-key-to-canonical", "route-key-to-instance", "patch-split", "filter-disabled-on-hosts", "route-config-wrapper",
	} {
		if outcomes[code] == 0 {
			t.Errorf("no case needed %s", code)
		}
	}
}
