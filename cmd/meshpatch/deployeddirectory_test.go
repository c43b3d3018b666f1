package main

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestTheUnitsOfADeployedDirectory(t *testing.T) {
	const settings = "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec: {clusters: [{name: b, units: [{path: shared}]}]}\n"
	flux := fluxKustomization("shared", "path: shared")
	argo := func(directory string) string {
		return application("shared", "source: {path: shared, directory: "+directory+"}")
	}
	for name, c := range map[string]struct {
		files        map[string]string
		want, absent string
	}{
		"a kustomization reports its file that does not parse": {want: "shared/x failed", files: map[string]string{
			"app.yaml": argo("{recurse: true}"), "shared/x/kustomization.yaml": "resources: [a.yaml, b.yaml]\n",
			"shared/x/a.yaml": "{a: [\n", "shared/x/b.yaml": oldFilter("b"),
		}},
		"a kustomization of which Argo CD takes a part stays": {want: "shared/x checked", files: map[string]string{
			"app.yaml": argo("{recurse: true, include: x/a.yaml}"), "shared/x/kustomization.yaml": "resources: [a.yaml, b.yaml]\n",
			"shared/x/a.yaml": oldFilter("a"), "shared/x/b.yaml": oldFilter("b"),
		}},
		"one of which it takes all goes": {want: "shared checked", absent: "shared/x checked", files: map[string]string{
			"app.yaml": argo("{recurse: true}"), "shared/x/kustomization.yaml": "resources: [a.yaml]\n", "shared/x/a.yaml": oldFilter("a"),
		}},
		"an overlay that Flux does not reach stays": {want: "shared/x/y checked", files: map[string]string{
			"flux.yaml": flux, "shared/a.yaml": oldFilter("a"), "shared/x/b.yaml": oldFilter("b"),
			"shared/x/kustomization.yaml": "resources: [b.yaml]\n", "shared/x/y/kustomization.yaml": "resources: [../../a.yaml]\n",
		}},
		"Flux takes no file of another extension": {want: "a checked", absent: "shared checked", files: map[string]string{
			"flux.yaml": flux, "shared/a.txt": oldFilter("a"), "a/kustomization.yaml": "resources: [../shared/a.txt]\n",
		}},
		"the settings take no base beside its overlay": {want: "shared/prod checked", absent: "shared/base checked", files: map[string]string{
			".meshpatch.yaml": settings, "shared/base/a.yaml": oldFilter("a"),
			"shared/base/kustomization.yaml": "resources: [a.yaml]\n", "shared/prod/kustomization.yaml": "resources: [../base]\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, c.files)
			var described struct {
				Clusters []struct {
					Units []struct{ Path, State string }
				}
			}
			if err := json.Unmarshal([]byte(meshpatch("", "describe . -o json").out), &described); err != nil {
				t.Fatal(err)
			}
			var units []string
			for _, cluster := range described.Clusters {
				for _, u := range cluster.Units {
					units = append(units, u.Path+" "+u.State)
				}
			}
			if !slices.Contains(units, c.want) || slices.Contains(units, c.absent) {
				t.Errorf("got %q", units)
			}
		})
	}
}
