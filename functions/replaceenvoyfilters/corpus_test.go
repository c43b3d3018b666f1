//go:build corpus

package replaceenvoyfilters

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// madeUp gives each EnvoyFilter a gateway or a pod with a sidecar that it selects, and the mesh a config.
func madeUp(t *testing.T, input string) string {
	docs := []string{meshConfig}
	for _, f := range envoyfilter.Read(mesh.Of(fntest.Load(t, input)), istio.Supported.Set()).Filters {
		labels := node.JSON(node.StringMap(f.Attachment.Selector))
		if len(f.Attachment.Selector) == 0 {
			labels = "{app: made-up}"
		}
		mode, port := "sidecar", 8080
		for _, p := range f.Patches {
			port = cmp.Or(p.Port(), port)
			if node.Text(p.Match("context")) == "GATEWAY" {
				mode = "router"
			}
		}
		doc := fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: made-up, namespace: %[1]q}
spec:
  selector: {matchLabels: %[2]s}
  template:
    metadata: {labels: %[2]s}
    spec: {containers: [{name: istio-proxy, args: [proxy, %[3]s]}]}
---
apiVersion: v1
kind: Service
metadata: {name: made-up, namespace: %[1]q}
spec: {selector: %[2]s, ports: [{name: http, port: %[4]d}]}
`, cmp.Or(f.Resource.Namespace(), "default"), labels, mode, port)
		if len(docs) == 1 {
			docs = append(docs, doc)
		}
	}
	return stream(docs...)
}

// Run it with -v to read why each of the others stays.
func TestCorpusHasAtLeastHalfOfItsFiltersReplaced(t *testing.T) {
	var everything []string
	for _, name := range differences {
		everything = append(everything, string(name))
	}
	var files, outright, accepted int
	for row := range strings.Lines(fntest.Corpus(t, "wild/index.tsv")) {
		columns := strings.Split(row, "\t")
		if !regexp.MustCompile(`^(lua|wasm|ext_authz)`).MatchString(columns[6]) {
			continue
		}
		files++
		original := fntest.Corpus(t, "wild/"+columns[0])
		// Most were written for an older Istio, and do not load on this one as they are.
		port := func(from string) fntest.Result {
			steps := []fn.Step{{Definition: targetistio.Definition, Config: &targetistio.Config{Version: "1.31", From: from}}}
			return fntest.RunSteps(t, steps, original, fntest.Namespace("default"))
		}
		ported := port(port("").AskedFrom())
		input := cmp.Or(ported.Output, original)
		input = stream(input, madeUp(t, input))
		replaces := func(accept []string) (bool, fntest.Result) {
			steps := []fn.Step{{Definition: Definition, Config: &Config{Version: "1.31", Accept: accept}}}
			first := fntest.RunSteps(t, steps, input, fntest.Namespace("default"))
			if !first.Failed() {
				fntest.DecodesStrictly(t, input, first.Output)
				if second := fntest.RunSteps(t, steps, first.Output, fntest.Namespace("default")); second.Output != first.Output {
					t.Errorf("%s: a second run changed the output", columns[0])
				}
			}
			return slices.Contains(first.Codes(), replaced.Code), first
		}
		if done, _ := replaces(nil); done {
			outright++
		} else if done, result := replaces(everything); done {
			accepted++
		} else {
			t.Logf("%s\n%s", columns[0], result.Text())
		}
	}
	if 2*(outright+accepted) < files {
		t.Errorf("only %d of %d were replaced", outright+accepted, files)
	}
	page, err := os.ReadFile(filepath.Join(fntest.Root(t), "docs", "reference", "replace.md"))
	if count := fmt.Sprintf("%d of %d were replaced: %d outright and %d with `accept`", outright+accepted, files, outright, accepted); !strings.Contains(string(page), count) {
		t.Errorf("the page does not say %q (%v)", count, err)
	}
}
