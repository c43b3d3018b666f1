package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
)

func TestSourcesAreRefusedWithTheCommandThatRendersThem(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: "
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", fstest.MapFS{
		"shop/base/kustomization.yaml": {Data: []byte("resources: [a.yaml]\n")},
		"shop/base/a.yaml":             {Data: []byte(service + "a\n")},
		"shop/prod/kustomization.yaml": {Data: []byte("resources: [../base]\nnamespace: prod\n")},
		"chart/Chart.yaml":             {Data: []byte("apiVersion: v2\nname: c\nversion: 0.1.0\n")},
		"chart/templates/a.yaml":       {Data: []byte(service + "{{ .Release.Name }}\n")},
	}); err != nil {
		t.Fatal(err)
	}
	for path, command := range map[string]string{"shop": "kustomize build shop/prod", "shop/prod": "kustomize build shop/prod", "chart": "helm template chart"} {
		_, err := (&inputFlags{namespace: "default"}).read(&cobra.Command{}, []string{path})
		if err == nil || !strings.HasPrefix(err.Error(), "the input must be rendered first") || !strings.HasSuffix(err.Error(), "\n  "+command+" > rendered.yaml") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
