package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/fn"
)

func TestATreeIsRenderedIfItIsOneDeployment(t *testing.T) {
	const service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: "
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", fstest.MapFS{
		"shop/base/kustomization.yaml":    {Data: []byte("resources: [a.yaml]\n")},
		"shop/base/a.yaml":                {Data: []byte(service + "a\n")},
		"shop/prod/kustomization.yaml":    {Data: []byte("resources: [../base]\nnamespace: prod\npatches: [{path: patch.yaml}]\n")},
		"shop/prod/patch.yaml":            {Data: []byte(service + "a\nspec: {type: NodePort}\n")},
		"shop/staging/kustomization.yaml": {Data: []byte("resources: [../base]\nnamespace: staging\n")},
		"broken/kustomization.yaml":       {Data: []byte("resources: [gone.yaml]\n")},
	}); err != nil {
		t.Fatal(err)
	}
	for paths, want := range map[string]string{
		"shop/prod":            "Service prod/a at shop/base/a.yaml;",
		"shop/prod -":          "Service prod/a at shop/base/a.yaml;Service default/b at <stdin>;",
		"-":                    "Service default/b at <stdin>;",
		"shop":                 "not one deployment, because of shop/prod, shop/staging",
		"shop/prod broken":     "broken cannot be rendered",
		"shop/prod/patch.yaml": "name the directory of its kustomization",
	} {
		cmd := &cobra.Command{}
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader(service + "b\n"))
		in, err := new(inputFlags).render(cmd, strings.Fields(paths))
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, r := range in.Set.All() {
				got += fmt.Sprintf("%s %s/%s at %s;", r.Kind(), r.Namespace(), r.Name(), fn.At(r, nil).Origin().Path)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s", paths, got)
		}
	}
}
