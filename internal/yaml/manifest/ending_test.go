package manifest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// passwords reads a stream with the YAML library alone.
func passwords(t *testing.T, stream string) (found []string) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
		var document struct{ Data map[string]string }
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatalf("%v in %q", err, stream)
		}
		if password, ok := document.Data["password"]; ok {
			found = append(found, password)
		}
	}
}

const openSecret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: open\ndata:\n  password: "

func openEndings() (texts []string) {
	for _, header := range []string{"|", "|+", "|-", ">", ">+", ">-", "|2", "|2+", "|+2", ">-2", "| # a | b", "!!str |", "&a >+", "\n    |"} {
		for _, body := range []string{"", "\n    abc", "\n    a\n\n    b", "\n    abc\n  ", "\n    abc\n\n    ", "\n    abc\n       ", "\n    abc\n# end", "\n    a\n     b |"} {
			text := openSecret + header + body
			texts = append(texts, text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"))
		}
	}
	return texts
}

func TestAValueThatEndsTheFileSurvivesWhatFollows(t *testing.T) {
	for name, edit := range map[string]func(*Set){
		"nothing":          func(*Set) {},
		"a document added": func(s *Set) { s.Add(secret("new"), s.All()[0]) },
		"a key added":      func(s *Set) { node.Set(s.All()[0].Root(), "type", node.String("Opaque")) },
		"a file joined":    func(s *Set) { _ = s.Load("next", []byte(other)) },
		"a file joined without its first document": func(s *Set) {
			_ = s.Load("next", []byte("\n     # licence\n\n"+other))
			s.Remove(s.All()[1])
		},
	} {
		for _, text := range openEndings() {
			want, set := passwords(t, text)[0], load(t, text)
			if got := node.Text(set.All()[0].Peek("data", "password")); got != want {
				t.Fatalf("%q was read as %q, not %q", text, got, want)
			}
			edit(set)
			contents, err := set.Contents()
			if err != nil {
				t.Fatalf("%s to %q: %v", name, text, err)
			}
			for _, out := range []string{streamOf(t, set), string(contents[0])} {
				if got := passwords(t, out); len(got) != 1 || got[0] != want {
					t.Fatalf("%s: %q became %q", name, text, out)
				}
			}
		}
	}
}

func TestAValueThatStillEndsTheFileKeepsItsBytes(t *testing.T) {
	for _, text := range openEndings() {
		set := load(t, text)
		if got := streamOf(t, set); got != text {
			t.Fatalf("%q became %q", text, got)
		}
		node.SetText(node.Get(set.All()[0].Root(), "metadata", "name"), "renamed")
		if got := streamOf(t, set); got != strings.Replace(text, "open", "renamed", 1) {
			t.Fatalf("%q became %q", text, got)
		}
	}
}

func TestAValueThatComesToEndTheFileKeepsItsLineBreak(t *testing.T) {
	last := strings.TrimSuffix(strings.Replace(service, "@", "a", 1), "\n")
	added, removed := load(t, last), load(t, openSecret+"|\n    a\n    b\n---\n"+last)
	root := secret("new")
	node.Set(root, "data", node.StringMap(map[string]string{"password": "a\nb\n"}))
	added.Add(root, nil)
	removed.Remove(removed.All()[1])
	for _, set := range []*Set{added, removed} {
		contents, _ := set.Contents()
		if out := streamOf(t, set); passwords(t, out)[0] != "a\nb\n" || !bytes.Equal(contents[0], []byte(out)) {
			t.Errorf("wrote %q and %q", out, contents)
		}
	}
}
