//go:build corpus

package manifest_test

import (
	"bytes"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestCorpusScansAsItParsesAndTakesEdits(t *testing.T) {
	for _, name := range fntest.CorpusFiles(t, "*/*.yaml") {
		text := fntest.Corpus(t, name)
		var set manifest.Set
		if err := set.Load(name, []byte(text)); err != nil {
			t.Errorf("%v", err)
			continue
		}
		if pieces, _ := set.Stream(); string(bytes.Join(pieces, nil)) != text {
			t.Errorf("%s changed without an edit", name)
		}
		for _, r := range set.All() {
			id, metadata, names := r.Identity(), r.Peek("metadata"), r.Peek("spec", "names")
			root := r.Root()
			if id != r.Identity() || !node.Equal(metadata, node.Get(root, "metadata")) || !node.Equal(names, node.Get(root, "spec", "names")) {
				t.Errorf("%s: the scan and the parser disagree on %s", name, id)
			}
			if r.Kind() == "CustomResourceDefinition" {
				continue
			}
			node.Walk(root, func(n *node.Node) {
				if node.IsMap(n) && n.Line > 0 {
					node.Set(n, "added", node.Strings("on", "two\nlines\n"))
				}
			})
		}
		if _, err := set.Stream(); err != nil || set.Err() != nil {
			t.Error(err, set.Err())
		}
	}
}
