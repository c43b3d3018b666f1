package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const shipped = "../../../schemas/"

func TestTheShippedSchemasAreCurrent(t *testing.T) {
	files, err := Files(functions.Definitions)
	if err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(shipped)
	for _, entry := range entries {
		if files[entry.Name()] == nil {
			fntest.Compare(t, shipped+entry.Name(), "")
		}
	}
	for name, text := range files {
		fntest.Compare(t, shipped+name, string(text))
	}
}

func validate(t *testing.T, name string, document []byte) error {
	t.Helper()
	compiled, err := jsonschema.NewCompiler().Compile(shipped + name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	text, err := yaml.YAMLToJSON(document)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	return compiled.Validate(value)
}

func TestEachShippedConfigNamesItsSchemaAndFitsIt(t *testing.T) {
	paths, _ := filepath.Glob("../../../fnconfigs/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no configs")
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		_, kind, _ := strings.Cut(string(text), "\nkind: ")
		kind, _, _ = strings.Cut(kind, "\n")
		name := (&fn.Definition{Kind: kind}).Name()
		if line := "# yaml-language-server: $schema=../schemas/" + name + ".json\n"; !bytes.HasPrefix(text, []byte(line)) {
			t.Errorf("%s must start with %s", path, line)
		}
		if err := validate(t, name, text); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestSchemaAndDecoderAgree(t *testing.T) {
	for step, valid := range map[string]bool{
		"{kind: EnableIAP}":                                                   true,
		"{kind: enable-iap, name: a, spec: null}":                             true,
		"{kind: EnableIAP, spec: {ports: [80, https], generate: true}}":       true,
		"{kind: EnableIAP, spec: {ports: http2}}":                             true,
		"{kind: SetResponseHeaders, spec: {set: {a: true, b: 1}}}":            true,
		"{kind: RewriteAuthRedirects, spec: {status: 403}}":                   true,
		"{kind: EnableIAP, spec: {prots: [80]}}":                              false,
		"{kind: EnableIAP, spec: {service: {title: a}}}":                      false,
		"{kind: EnableIAP, spec: {generate: maybe}}":                          false,
		"{kind: MergeDuplicates, spec: {onConflict: newest}}":                 false,
		"{kind: SetResponseHeaders, spec: {set: {a: [b]}}}":                   false,
		"{kind: SetResponseHeaders, spec: {set: {a: b}, targets: {name: a}}}": false,
		"{kind: RewriteAuthRedirects, spec: {status: teapot}}":                false,
		"{kind: Unknown}": false,
		"":                false,
	} {
		text := []byte("apiVersion: meshpatch.dev/v1alpha1\nkind: Pipeline\nspec: {steps: [" + step + "]}\n")
		_, decoded := config.Load("c.yaml", text, functions.All())
		if validated := validate(t, "pipeline", text); (validated == nil) != valid || (decoded == nil) != valid {
			t.Errorf("%s: the schema says %v, and the decoder %v", step, validated, decoded)
		}
	}
}
