package manifest

import (
	"bytes"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestEditsToACopyNeverReachTheSet(t *testing.T) {
	const text = "apiVersion: v1\nkind: Service\nmetadata:\n  name: parsed\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: scanned\n" +
		"---\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: item}}\n- {apiVersion: v1, kind: Pod, metadata: {name: last}}\n"
	set := &Set{DefaultNamespace: "shop"}
	if err := set.Load("a.yaml", []byte(text)); err != nil {
		t.Fatal(err)
	}
	set.Select("", "Service")
	copied := set.Copy()
	all := copied.All()
	if len(all) != 4 || all[1].doc.parsed() || all[2].Line() != 13 || all[2].Namespace() != "shop" || all[2].Path() != "a.yaml" {
		t.Fatalf("the copy holds %v", all)
	}
	for _, r := range all {
		node.SetText(node.Get(r.Root(), "metadata", "name"), "edited")
		copied.Add(node.Detach(r.Root()), r)
	}
	copied.Remove(all[0])
	copied.Remove(all[3])
	if again := copied.Copy().All(); len(again) != 6 || again[0].Name() != "edited" {
		t.Errorf("a copy of the edited copy holds %v", again)
	}
	if pieces, err := set.Stream(); err != nil || string(bytes.Join(pieces, nil)) != text || len(set.All()) != 4 {
		t.Errorf("the set became %q, %v", pieces, err)
	}
}
