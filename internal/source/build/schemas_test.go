package build

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const crd = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
    name: things.example.com
spec:
    versions:
        -   name: v1
            schema:
                openAPIV3Schema:
                    # as written
                    description: |
                        one

                          two
                    type: object
            served: true
`

func TestWithholdingSchemasChangesNoValue(t *testing.T) {
	const replace = "patches: [{target: {name: things.example.com}, patch: '- {op: replace, path: /spec/versions/0/schema/openAPIV3Schema/type, value: string}'}]"
	for name, test := range map[string]struct {
		fields, resources string
		asWritten         bool
	}{
		"labels":               {"labels: [{pairs: {a: b}}]", crd + "---\n" + strings.Replace(crd, "things", "others", 1), true},
		"a patch of a schema":  {replace, crd, false},
		"a patch elsewhere":    {"patches: [{target: {name: things.example.com}, patch: '- {op: copy, from: /spec/versions/0, path: /spec/versions/-}'}]", crd, true},
		"also a generator's":   {"configMapGenerator: [{name: a, files: [r.yaml]}]", crd, false},
		"an anchor outside":    {"", strings.NewReplacer("name: v1", "name: &v v1", "type: object", "type: *v").Replace(crd), false},
		"an anchor inside":     {"", strings.NewReplacer("served: true", "served: *v", "type: object", "type: &v object").Replace(crd), false},
		"a comment in between": {"", strings.Replace(crd, "                    type", "# note\n                    type", 1), false},
		"no final line break":  {"", crd[:strings.Index(crd, "two")+3], false},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := render.Disk{}.Resolve(t.TempDir())
			for file, text := range map[string]string{"kustomization.yaml": "resources: [r.yaml]\n" + test.fields, "r.yaml": test.resources} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			repository := render.Repository{Disk: render.Disk{MaxBytes: 1 << 20}, Roots: []string{dir}}
			var outputs [2]*node.Node
			for i, keep := range []bool{false, true} {
				stream, err := Renderer{Repository: repository, KeepSchemaText: keep}.Render(t.Context(), Spec{Dir: dir})
				roots, unread := manifest.ParseFile("", stream)
				if err != nil || unread != nil || keep && test.asWritten && !strings.Contains(string(stream), "# as written") {
					t.Fatalf("%v, %v:\n%s", err, unread, stream)
				}
				outputs[i] = node.List(roots...)
			}
			if !node.Equal(outputs[0], outputs[1]) {
				t.Errorf("%s\n%s", node.JSON(outputs[0]), node.JSON(outputs[1]))
			}
		})
	}
}
