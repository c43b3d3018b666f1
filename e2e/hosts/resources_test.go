package hosts

import (
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	kubeyaml "sigs.k8s.io/yaml"
)

func parse(t *testing.T, stream string) []*yaml.RNode {
	t.Helper()
	reader := kio.ByteReader{Reader: strings.NewReader(stream), OmitReaderAnnotations: true}
	resources, err := reader.Read()
	must(t, err)
	return resources
}

// canonical gives a stream's resources as Kubernetes reads them, sorted and in one style.
func canonical(t *testing.T, stream string) string {
	t.Helper()
	var documents []string
	for _, resource := range parse(t, stream) {
		// Hosts that are built on kyaml drop "annotations: {}", with or without a function.
		must(t, yaml.ClearEmptyAnnotations(resource))
		json, err := kubeyaml.YAMLToJSON([]byte(resource.MustString()))
		must(t, err)
		text, err := kubeyaml.JSONToYAML(json)
		must(t, err)
		documents = append(documents, string(text))
	}
	slices.Sort(documents)
	return strings.Join(documents, "---\n")
}

func sameResources(t *testing.T, want, got string) {
	t.Helper()
	if diff := udiff.Unified("want", "got", canonical(t, want), canonical(t, got)); diff != "" {
		t.Errorf("the resources differ:\n%s", diff)
	}
}

// field returns a scalar of the one resource of a kind, or "" if it lacks that field.
func field(t *testing.T, stream, kind string, path ...string) string {
	t.Helper()
	matches := slices.DeleteFunc(parse(t, stream), func(r *yaml.RNode) bool { return r.GetKind() != kind })
	if len(matches) != 1 {
		t.Fatalf("want one %s, got %d in:\n%s", kind, len(matches), stream)
	}
	value, err := matches[0].Pipe(yaml.Lookup(path...))
	must(t, err)
	return yaml.GetValue(value)
}

func wantField(t *testing.T, stream, want, kind string, path ...string) {
	t.Helper()
	if got := field(t, stream, kind, path...); got != want {
		t.Errorf("%s %s is %q, want %q", kind, strings.Join(path, "."), got, want)
	}
}

// patched checks for the edits that the config of every example asks for, and that no config is in the output.
func patched(t *testing.T, stream string) {
	t.Helper()
	contains(t, field(t, stream, "BackendConfig", "metadata", "name"), "iap-backendconfig")
	contains(t, stream, "cloud.google.com/backend-config")
	wantField(t, stream, "true", "BackendConfig", "spec", "iap", "enabled")
	wantField(t, stream, "DENY", "VirtualService", "spec", "http", "0", "headers", "response", "set", "x-frame-options")
	for _, resource := range parse(t, stream) {
		if slices.Contains([]string{"Pipeline", "PatchTransformer", "Kptfile"}, resource.GetKind()) {
			t.Errorf("the output holds the %s %s", resource.GetKind(), resource.GetName())
		}
	}
}
