package manifest

import (
	"bytes"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestTryTakesBackEveryKindOfEdit(t *testing.T) {
	const text = `apiVersion: v1
kind: ConfigMap
metadata: {name: a}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
`
	set := &Set{}
	if err := set.Load("a.yaml", []byte(text)); err != nil {
		t.Fatal(err)
	}
	rename := func(r *Resource) { node.Set(node.Get(r.Root(), "metadata"), "name", node.String(r.Name()+"x")) }
	edit := func() {
		all := set.All()
		set.Each(all, rename)
		for _, r := range all {
			set.Add(node.Detach(r.Root()), r)
			set.Remove(r)
		}
	}
	set.Try(func() {
		edit()
		set.Try(edit)
		if all := set.All(); len(all) != 3 || all[0].Name() != "ax" {
			t.Errorf("the inner call left %v", all)
		}
	})
	pieces, err := set.Stream()
	if got := string(bytes.Join(pieces, nil)); got != text || err != nil || len(set.All()) != 3 {
		t.Errorf("got %v, %v and\n%s", set.All(), err, got)
	}
}
