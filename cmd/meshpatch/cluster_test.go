package main

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const allGateways = "run set-response-headers gateways=all add.a=b version=1.30 -f ."

const publicGateway = `apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: public, namespace: edge}
spec:
  selector: {istio: edge}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]
`

// kustomizations makes a directory of each pair of a name and a manifest.
func kustomizations(pairs ...string) map[string]string {
	files := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]+"/kustomization.yaml"], files[pairs[i]+"/all.yaml"] = "resources:\n- all.yaml\n", pairs[i+1]
	}
	return files
}

func with(files map[string]string, pairs ...string) map[string]string {
	files = maps.Clone(files)
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = pairs[i+1]
	}
	return files
}

// deploys returns a Flux Kustomization for each directory, named after the directory's first part.
func deploys(dirs ...string) string {
	var text string
	for _, dir := range dirs {
		name, _, _ := strings.Cut(dir, "/")
		text += "---\n" + fluxKustomization(name, "path: "+dir)
	}
	return text
}

// generatedIn returns the directory of each generated resource.
func generatedIn(t *testing.T) string {
	t.Helper()
	var dirs []string
	must(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			dirs = append(dirs, slices.Repeat([]string{filepath.Dir(path)}, strings.Count(read(t, path), "meshpatch.dev/generated-by"))...)
		}
		return err
	}))
	return strings.Join(dirs, " ")
}

func TestEachClusterGetsOneFilterBesideItsGateway(t *testing.T) {
	both := kustomizations("app", route("shop"), "edge", publicGateway)
	overlays := with(both, "app2/kustomization.yaml", "resources: [../app]\nnamePrefix: a-", "app3/kustomization.yaml", "resources: [../app]\nnamePrefix: b-")
	for name, files := range map[string]map[string]string{
		"no deployer":          both,
		"Flux":                 with(both, "deploy/apps.yaml", deploys("app", "edge")),
		"overlays beside it":   overlays,
		"a gateway by hand":    with(both, "clusters/a/apps.yaml", deploys("app"), "clusters/b/apps.yaml", deploys("app")),
		"units that overlap":   with(both, "clusters/a/apps.yaml", deploys("app", "edge"), "edge/all.yaml", publicGateway+"---\n"+route("shop")),
		"a cluster without it": with(both, "clusters/a/apps.yaml", deploys("app", "edge"), "clusters/b/apps.yaml", deploys("app")),
		"a broken neighbor":    with(both, "old/kustomization.yaml", "resources: [cm.yaml]", "old/cm.yaml", brokenConfigMap),
		"a group of clusters": with(both, "clusters/all/a/apps.yaml", deploys("app", "infra/a"), "clusters/all/b/apps.yaml", deploys("app", "infra/b"),
			"infra/a/kustomization.yaml", "resources: [../../edge]", "infra/b/kustomization.yaml", "resources: [../../edge]"),
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, files)
			succeeds(t, allGateways+" -w")
			expect(t, generatedIn(t), "edge")
			succeeds(t, allGateways+" --check")
			succeeds(t, strings.Replace(allGateways, "a=b", "a=c", 1)+" -w")
			expect(t, generatedIn(t), "edge")
		})
	}
}

func TestAFilterForPodsOutsideTheTreeGoesToTheClusterAndNotAmongItsDeployers(t *testing.T) {
	inTree(t, with(kustomizations("app", route("shop")), "deploy/apps.yaml", deploys("app")))
	const run = "run set-response-headers hosts=shop.example.com set.a=b version=1.30 gateway.namespace=edge gateway.selector.istio=edge -f ."
	succeeds(t, run+" -w")
	expect(t, generatedIn(t), "app")
	succeeds(t, run+" --check")
}

func TestATreeWithoutAGatewayIsAnError(t *testing.T) {
	inTree(t, with(kustomizations("app", route("shop")), "deploy/apps.yaml", deploys("app")))
	if got := meshpatch("", allGateways+" -w"); got.code != exitFindings || strings.Count(got.err, "[filter-gateway-unknown]") != 1 {
		t.Errorf("%+v", got)
	}
}

const brokenConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: old}\nlist: [a.${DOMAIN}]\n"

func TestAFileThatDoesNotParseFailsOnlyItsUnit(t *testing.T) {
	inTree(t, kustomizations("edge", oldFilter("a"), "old", brokenConfigMap))
	for _, flags := range []string{"", " --exclude old/all.yaml"} {
		expect(t, places(t, "", "--istio 1.30 ."+flags), "filter-name-old edge/all.yaml:10 edge")
		expect(t, places(t, "", "--only source-unrendered ."+flags), "source-unrendered old/kustomization.yaml: old")
	}
}

func TestAUnitThatNothingPlacesIsContextForEachCluster(t *testing.T) {
	inTree(t, with(kustomizations("bootstrap", istiod("1.30.2"), "edge", oldFilter("a")), "clusters/prod/infra.yaml", deploys("edge")))
	expect(t, places(t, "", "."), "filter-name-old edge/all.yaml:10 edge")
}
