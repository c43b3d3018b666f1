package build

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"meshpatch.dev/meshpatch/internal/source/render"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func inRepository(t *testing.T, files map[string]string) (Renderer, string) {
	t.Helper()
	root, err := render.Disk{}.Resolve(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return Renderer{Repository: render.Repository{Disk: render.Disk{MaxBytes: 1 << 20}, Roots: []string{root}, Base: root}}, root
}

// aliases expands to 10 to the power of levels.
func aliases(levels int) string {
	text := "x:\n  a0: &a0 x\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("  a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

// diamond includes its last base 2 to the power of levels times.
func diamond(levels int) map[string]string {
	files := map[string]string{"kustomization.yaml": `resources: ["0"]`}
	for i := range levels {
		files[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf("resources: [../l%d, ../r%d]", i, i)
		for _, side := range []string{"l", "r"} {
			files[fmt.Sprint(side, i, "/kustomization.yaml")] = fmt.Sprintf("namePrefix: %s\nresources: [../%d]", side, i+1)
		}
	}
	files[fmt.Sprint(levels, "/kustomization.yaml")], files[fmt.Sprint(levels, "/a.yaml")] = "resources: [a.yaml]", configMap
	return files
}

func TestABuildBeyondALimitIsRefused(t *testing.T) {
	bomb := configMap + aliases(12)
	with := func(kustomization, other string) map[string]string {
		return map[string]string{"kustomization.yaml": kustomization, "a.yaml": configMap + "x: {y: z}\n", "b.yaml": other}
	}
	plugin := "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npatch: " + strconv.Quote(bomb)
	var copies string
	for i := range 40 {
		copies += fmt.Sprintf("- {op: copy, from: /x, path: /x/%d}\n", i)
	}
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"resource":       {with("resources: [b.yaml]", configMap+"---\n"+bomb), "b.yaml:9: aliases expand to more than 250000 nodes"},
		"repeated key":   {with("resources: [b.yaml]", "w: {k: 1, k: 2}\n"+bomb), "aliases expand"},
		"own anchor":     {with("resources: [b.yaml]", configMap+"x: &x [*x]\n"), "refers to itself"},
		"patch":          {with("resources: [a.yaml]\npatches: [{path: b.yaml}]", bomb), "aliases expand"},
		"inline patch":   {with("resources: [a.yaml]\npatches: [{patch: "+strconv.Quote(bomb)+"}]", ""), "aliases expand"},
		"escaped anchor": {with("resources: [a.yaml]\ntransformers: [b.yaml]", strings.ReplaceAll(plugin, "&", `\x26`)), "aliases expand"},
		"inline plugin":  {with("resources: [a.yaml]\ntransformers: ["+strconv.Quote(plugin)+"]", ""), "aliases expand"},
		"copies":         {with("resources: [a.yaml]\npatches: [{path: b.yaml, target: {name: a}}]", copies), "a JSON patch copies more than"},
		"one file":       {with("resources: [b.yaml]", strings.Repeat("#\n", 1<<20)), "b.yaml: it is larger than the input limit"},
		"all files":      {with("resources: [b.yaml, b.yaml, b.yaml]", strings.Repeat("#\n", 200_000)), "reads more than the input limit"},
		"diamond":        {diamond(20), "kustomization.yaml is included more than 1000 times"},
	} {
		t.Run(name, func(t *testing.T) {
			r, root := inRepository(t, test.files)
			if _, err := r.Render(t.Context(), Spec{Dir: root}); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}

func TestABuildWithinTheLimitsRenders(t *testing.T) {
	files := diamond(5)
	files["5/a.yaml"] += aliases(1)
	r, root := inRepository(t, files)
	stream, err := r.Render(t.Context(), Spec{Dir: root})
	if count := strings.Count(string(stream), "kind: ConfigMap"); err != nil || count != 32 {
		t.Errorf("%d resources: %v", count, err)
	}
}
