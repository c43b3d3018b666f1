//go:build corpus

package facts

import (
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// missed gives, by a part of the lab's reason, the cause of each rejection that check does not report.
var missed = map[string]string{
	"duplicate cluster outbound|": "the patch adds a cluster that Istio also makes if the mesh has the Service, which the lab assumes and the file does not show",
}

// onTheGateway aims each EnvoyFilter of a file at the one gateway, so that Envoy gets its values. Of a match it keeps
// proxyVersion and the names of filters.
func onTheGateway(t *testing.T, text string) string {
	t.Helper()
	var documents []string
	for _, r := range fntest.Load(t, text).Select("networking.istio.io", "EnvoyFilter") {
		spec := node.Detach(node.Get(r.Root(), "spec"))
		node.Delete(spec, "workloadSelector")
		node.Delete(spec, "targetRefs")
		for _, patch := range node.Items(spec, "configPatches") {
			match := node.Get(patch, "match")
			for _, key := range []string{"context", "routeConfiguration", "cluster"} {
				node.Delete(match, key)
			}
			node.Delete(node.Get(match, "proxy"), "metadata")
			for _, key := range []string{"name", "portNumber", "sni", "destinationPort", "transportProtocol", "applicationProtocols"} {
				node.Delete(node.Get(match, "listener"), key)
				node.Delete(node.Get(match, "listener", "filterChain"), key)
			}
			// The lab puts a stub in place of each endpoint. Still, it is not even told of an outside host.
			node.Walk(envoy.Get(patch, "patch", "value"), func(n *node.Node) {
				host := node.Get(envoy.Get(n, "socket_address"), "address")
				if _, err := netip.ParseAddr(node.Text(host)); err == nil {
					node.SetText(host, "127.0.0.1")
				} else if node.Text(host) != "" {
					node.SetText(host, "localhost")
				}
			})
		}
		name := "filter-" + strings.Repeat("a", len(documents)+1)
		documents = append(documents, "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: "+name+", namespace: istio-system}\nspec: "+node.JSON(spec)+"\n")
	}
	return strings.Join(documents, "---\n")
}

func TestCorpusCheckAndTheLabRejectTheSame(t *testing.T) {
	var names, inputs []string
	for _, name := range slices.Concat(fntest.CorpusFiles(t, "wild/*/*.y*ml"), fntest.CorpusFiles(t, "envoyfilters/*.yaml")) {
		if input := onTheGateway(t, fntest.Corpus(t, name)); input != "" && !slices.Contains(inputs, input) {
			names, inputs = append(names, path.Base(name)), append(inputs, input)
		}
	}
	reports := make([]*labreport.Report, len(inputs))
	half := len(inputs) / 2
	if !t.Run("lab", func(t *testing.T) {
		for _, part := range [][2]int{{0, half}, {half, len(inputs)}} {
			t.Run("half", func(t *testing.T) {
				t.Parallel()
				copy(reports[part[0]:], lab.InspectEach(t, gateway, inputs[part[0]:part[1]]))
			})
		}
	}) {
		return
	}
	var rejected, misses, accepted int
	for i, report := range reports {
		found, reason := errorsOf(t, inputs[i], report), rejection(report)
		// Envoy has said nothing of a patch that it did not get.
		allSeen := len(report.Patches) > 0 && !slices.ContainsFunc(report.Patches, func(p *labreport.Patch) bool { return len(p.Changes) == 0 })
		switch {
		case report.Error != "":
			t.Errorf("%s: the lab could not judge it: %s", names[i], report.Error)
		case reason != "":
			if rejected++; len(found) > 0 {
				continue
			}
			misses++
			listed := false
			for part := range missed {
				listed = listed || strings.Contains(reason, part)
			}
			if !listed {
				t.Errorf("%s: check has no error, and the lab says: %s", names[i], reason)
			}
		case allSeen:
			accepted++
			if at := slices.IndexFunc(found, saysRejected); at >= 0 {
				t.Errorf("%s: the lab accepts it, and check says: %s", names[i], found[at].Message)
			}
		}
	}
	t.Logf("of %d distinct files, the lab rejects %d, of which check misses %d, and accepts every patch of %d. The other %d have no patch, or one that changes nothing there",
		len(inputs), rejected, misses, accepted, len(inputs)-rejected-accepted)
	if misses*50 > rejected || accepted < 50 {
		t.Errorf("check misses %d of %d rejections, and the lab accepts %d files", misses, rejected, accepted)
	}
}

// rejections are the codes whose every error says that istiod or Envoy rejects the config. Those that may also stand for a dropped field
// are not among them, nor is extension-gone, since the lab's Envoy is another build than Istio's.
var rejections = []string{
	"api-version-unserved", "envoy-field-required", "envoy-value-malformed", "filter-after-router", "lua-syntax", "type-v2", "type-v2-merged",
	"typed-config-added", "typed-config-unknown", "wasm-metadata-exchange", "wasm-stats",
}

func saysRejected(f *fn.Finding) bool { return slices.Contains(rejections, f.Rule.Code) }
