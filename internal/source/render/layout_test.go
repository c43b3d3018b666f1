package render

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layoutOf writes a tree, and returns its layout as seen from one file, with that file's resolved path.
func layoutOf(t *testing.T, file string, tree map[string]string) (*Layout, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range tree {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	disk := Disk{MaxBytes: 200}
	path, err := disk.Resolve(file)
	if err != nil {
		t.Fatal(err)
	}
	layout := NewLayout(disk)
	layout.AddParents(path)
	return layout, path
}

func TestKustomizationsThatIncludeEachOtherAreReadOnce(t *testing.T) {
	layout, path := layoutOf(t, "a/r.yaml", map[string]string{
		"a/kustomization.yaml": "resources: [r.yaml, ../b]", "a/r.yaml": "",
		"b/kustomization.yaml": "bases: [../a]\ntransformers: [../c]",
		"c/kustomization.yaml": "resources: [.]",
	})
	if got := layout.Source(path, false).Builds; !slices.Equal(got, []string{"a/kustomization.yaml", "b/kustomization.yaml"}) {
		t.Error(got)
	}
}

func TestAPatchIsKnownHoweverItsKustomizationIsSaved(t *testing.T) {
	const text = "patches:\n- path: p.yaml\n"
	for name, saved := range map[string]string{
		"BOM and CRLF":  "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":        "\xFF\xFE" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
		"JSON":          `{"patches": [{"path": "p.yaml"}]}`,
		"a newer field": text + "future: true\n",
		"an alias":      "metadata: {name: &p p.yaml}\npatches: [{path: *p}]",
	} {
		if layout, path := layoutOf(t, "p.yaml", map[string]string{"Kustomization": saved, "p.yaml": ""}); !layout.IsPatch(path) {
			t.Errorf("%s: %+v", name, layout.Source(path, false))
		}
	}
}

func TestAKustomizationPastTheLimitProtectsItsFiles(t *testing.T) {
	layout, path := layoutOf(t, "p.yaml", map[string]string{"kustomization.yaml": strings.Repeat("#", 201), "p.yaml": ""})
	if got := layout.Source(path, false).Unrendered; !strings.Contains(got, "limit of 200 bytes") {
		t.Error(got)
	}
}
