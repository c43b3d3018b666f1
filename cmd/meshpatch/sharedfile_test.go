package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// twoClusters takes the version and the units of each.
const twoClusters = "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec:\n  clusters:\n" +
	"  - {name: a, istio: '%s', units: [%s]}\n  - {name: b, istio: '%s', units: [%s]}\n"

func TestAPlainFileThatOneClusterWantsUnchangedStaysInEitherOrder(t *testing.T) {
	const shared = "{path: shared}"
	for older, text := range map[string]string{"a": fmt.Sprintf(twoClusters, "1.16", shared, "1.22", shared), "b": fmt.Sprintf(twoClusters, "1.22", shared, "1.16", shared)} {
		inTree(t, map[string]string{".meshpatch.yaml": text, "shared/a.yaml": oldFilter("a")})
		refused(t, "run target-istio -w -f .", "shared on "+older+" needs other changes in shared/a.yaml")
	}
}

var overlaysOfShared = map[string]string{
	"shared/kustomization.yaml": "resources: [a.yaml]\n",
	"a/kustomization.yaml":      "resources: [../shared]\nnameSuffix: -a\n",
	"b/kustomization.yaml":      "resources: [../shared]\nnameSuffix: -b\n",
}

func TestARunOnOneClusterChangesNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		a, b  string
		files map[string]string
	}{
		"plain files":               {"shared", "shared", nil},
		"one kustomization":         {"shared", "shared", map[string]string{"shared/kustomization.yaml": "resources: [a.yaml]\n"}},
		"overlays":                  {"a", "b", overlaysOfShared},
		"an overlay and plain file": {"a", "shared", map[string]string{"a/kustomization.yaml": "resources: [../shared/a.yaml]\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{
				".meshpatch.yaml": fmt.Sprintf(twoClusters, "1.22", "{path: "+c.a+"}", "1.22", "{path: "+c.b+"}"), "shared/a.yaml": oldFilter("a"),
			}
			maps.Copy(files, c.files)
			inTree(t, files)
			refused(t, "run target-istio --cluster a -w -f .", "leave out --cluster")
			refused(t, "run target-istio --cluster b -w -f .", "leave out --cluster")
			if got := written(t, "run target-istio -w -f ."); got != "shared/a.yaml" {
				t.Errorf("wrote %q", got)
			}
		})
	}
}

func TestAnOverlayThatWasNotNamedIsHeldToItsOwnClustersVersion(t *testing.T) {
	istiod := func(version string) string {
		return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: istiod, namespace: istio-system, labels: {app: istiod}}\n" +
			"spec: {template: {spec: {containers: [{name: discovery, image: 'docker.io/istio/pilot:" + version + ".0'}]}}}\n"
	}
	for name, world := range map[string]func(b string) map[string]string{
		"in the settings": func(b string) map[string]string {
			return map[string]string{".meshpatch.yaml": fmt.Sprintf(twoClusters, "1.22", "{path: a}", b, "{path: b}")}
		},
		"of its istiod": func(b string) map[string]string {
			return map[string]string{
				".meshpatch.yaml": "apiVersion: meshpatch.dev/v1alpha1\nkind: Repository\nspec:\n  clusters:\n" +
					"  - {name: a, units: [{path: a}, {path: istio-a}]}\n  - {name: b, units: [{path: b}, {path: istio-b}]}\n",
				"istio-a/kustomization.yaml": "resources: [istiod.yaml]\n", "istio-a/istiod.yaml": istiod("1.22"),
				"istio-b/kustomization.yaml": "resources: [istiod.yaml]\n", "istio-b/istiod.yaml": istiod(b),
			}
		},
		"of its release": func(b string) map[string]string {
			return map[string]string{
				"clusters/a/all.yaml": fluxKustomization("own", "path: a") + "---\n" + istiodAt("1.22.0"),
				"clusters/b/all.yaml": fluxKustomization("own", "path: b") + "---\n" + istiodAt(b+".0"),
			}
		},
	} {
		for _, paths := range []string{"-f a -f shared", "-f shared -f a"} {
			if name == "of its release" {
				paths += " -f clusters"
			}
			t.Run(name+" "+paths, func(t *testing.T) {
				on := func(b string) {
					files := world(b)
					maps.Copy(files, overlaysOfShared)
					files["shared/a.yaml"] = oldFilter("a")
					inTree(t, files)
				}
				on("1.16")
				refused(t, "run target-istio -w "+paths, "b would have another")
				on("1.22")
				if got := written(t, "run target-istio -w "+paths); got != "shared/a.yaml" {
					t.Errorf("wrote %q", got)
				}
			})
		}
	}
}

func TestADeployerGetsWhatAnOverlayElsewhereUsesToo(t *testing.T) {
	for deployer, declaration := range map[string]string{
		"Flux":    fluxKustomization("shared", "path: shared"),
		"Argo CD": application("shared", "source: {path: shared, directory: {recurse: true}}"),
	} {
		for used, files := range map[string]map[string]string{
			"a file": {"shared/x/a.yaml": oldFilter("a"), "a/kustomization.yaml": "resources: [../shared/x/a.yaml]\nnameSuffix: -a\n"},
			"a base": {"shared/x/a.yaml": oldFilter("a"), "shared/x/kustomization.yaml": "resources: [a.yaml]\n", "a/kustomization.yaml": "resources: [../shared/x]\nnameSuffix: -a\n"},
		} {
			t.Run(deployer+" "+used, func(t *testing.T) {
				files = maps.Clone(files)
				files["clusters/b/shared.yaml"] = declaration
				inTree(t, files)
				if got := meshpatch("", "render . --cluster b"); !strings.Contains(got.out, "name: a\n") && !strings.Contains(got.out, "name: a,") {
					t.Errorf("%+v", got)
				}
			})
		}
	}
}

func TestAClusterOutsideTheNamedPathsBorrowsNoVersion(t *testing.T) {
	files := maps.Clone(overlaysOfShared)
	files["shared/a.yaml"] = oldFilter("a")
	files["clusters/a/all.yaml"] = fluxKustomization("own", "path: a") + "---\n" + istiodAt("1.22.0")
	files["clusters/b/all.yaml"] = fluxKustomization("own", "path: b") + "---\n" + istiodAt("1.16.0")
	inTree(t, files)
	refused(t, "run target-istio -w -f shared -f a -f clusters/a", "would have another")
}

func TestAClusterOutsideTheNamedPathsKeepsTheDirectoryThatItShares(t *testing.T) {
	for name, files := range map[string]map[string]string{"listed": {"shared/kustomization.yaml": "resources: [a.yaml]\n"}, "not listed": {}} {
		t.Run(name, func(t *testing.T) {
			files["shared/a.yaml"] = oldFilter("a")
			files["clusters/a/all.yaml"] = fluxKustomization("own", "path: shared") + "---\n" + istiodAt("1.22.0")
			files["clusters/b/all.yaml"] = fluxKustomization("own", "path: shared") + "---\n" + istiodAt("1.16.0")
			inTree(t, files)
			refused(t, "run target-istio -w -f shared -f clusters/a", "shared as own")
			if got := written(t, upgrade+" -w -f shared -f clusters/a"); got != "shared/a.yaml" {
				t.Errorf("wrote %q", got)
			}
		})
	}
}

func TestPlainFilesOutsideTheNamedPathsStayForTheirCluster(t *testing.T) {
	inTree(t, map[string]string{
		".meshpatch.yaml":      fmt.Sprintf(twoClusters, "1.22", "{path: a}", "1.16", "{path: shared}"),
		"a/kustomization.yaml": "resources: [../shared/a.yaml]\n", "shared/a.yaml": oldFilter("a"),
	})
	refused(t, "run target-istio -w -f a", "needs other changes in shared/a.yaml")
}

func TestANewFileForOneClusterReachesNoOther(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f ."
	flux := fluxKustomization("own", "path: shared")
	for name, files := range map[string]map[string]string{
		"plain": {".meshpatch.yaml": fmt.Sprintf(twoClusters, "1.22", "{path: shared}", "1.22", "{path: shared}")},
		"Flux":  {"clusters/a/all.yaml": flux, "clusters/b/all.yaml": flux},
	} {
		t.Run(name, func(t *testing.T) {
			files["shared/a.yaml"] = cleanFilter("a")
			inTree(t, files)
			refused(t, job+" --cluster a", "would gain shared/")
			refused(t, job+" --cluster a --into shared", "would gain shared/")
			succeeds(t, job)
		})
	}
}

func TestADeployerWhoseClusterIsNamedElsewhereIsNoOtherReader(t *testing.T) {
	inTree(t, map[string]string{
		"shared/kustomization.yaml": "resources: [a.yaml]\n", "shared/a.yaml": oldFilter("a"),
		"a/kustomization.yaml":    "resources: [../shared]\n",
		"apps/kustomization.yaml": "resources: [own.yaml]\n", "apps/own.yaml": fluxKustomization("own", "path: a"),
		"clusters/prod/all.yaml": fluxKustomization("apps", "path: apps"),
	})
	if got := written(t, upgrade+" -w -f a -f apps"); got != "shared/a.yaml" {
		t.Errorf("wrote %q", got)
	}
}

func TestANewFileReachesNoClusterOutsideTheNamedPaths(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f "
	flux := fluxKustomization("own", "path: shared")
	inTree(t, map[string]string{"clusters/a/all.yaml": flux, "clusters/b/all.yaml": flux, "shared/a.yaml": cleanFilter("a")})
	refused(t, job+"shared -f clusters/a --cluster a", "would gain shared/")
	refused(t, job+"shared -f clusters/a --into shared", "would gain shared/")
	refused(t, job+"shared -f clusters/a", "would gain shared/")
	succeeds(t, job+".")
}

func TestANewFileReachesNoClusterThatTakesADirectoryAbove(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f "
	for name, other := range map[string]string{
		"Flux":              fluxKustomization("own", "path: shared"),
		"with a namespace":  fluxKustomization("own", "path: shared, targetNamespace: istio-system"),
		"the same with one": fluxKustomization("own", "path: shared/edge, targetNamespace: istio-system"),
		"Argo CD":           strings.Replace(application("own", "source: {path: shared, directory: {recurse: true}}"), "namespace: api", "name: b", 1),
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"clusters/a/all.yaml": fluxKustomization("own", "path: shared/edge"), "clusters/b/all.yaml": other, "shared/edge/a.yaml": cleanFilter("a"),
			})
			refused(t, job+". --cluster a", "would gain shared/edge/")
			refused(t, job+". --cluster a --into shared/edge", "would gain shared/edge/")
			refused(t, job+"shared -f clusters/a", "would gain shared/edge/")
			written(t, job+". --into shared/edge")
		})
	}
}

func TestANewFileMayGoWhereAnotherClusterTakesOnlySomeFiles(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f "
	for _, paths := range []string{". --cluster a", "shared -f clusters/a"} {
		other := application("own", "source: {path: shared, directory: {include: a.yaml}}")
		inTree(t, map[string]string{
			"clusters/a/all.yaml": fluxKustomization("own", "path: shared"), "shared/a.yaml": cleanFilter("a"),
			"clusters/b/all.yaml": strings.Replace(other, "namespace: api", "name: b", 1),
		})
		succeeds(t, job+paths)
	}
}

func TestANewFileReachesNoClusterThatSinceLeavesOut(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f ."
	flux := fluxKustomization("own", "path: shared")
	files := map[string]string{"clusters/a/all.yaml": flux, "clusters/b/all.yaml": flux, "shared/a.yaml": cleanFilter("a")}
	inTree(t, files)
	commit(t)
	become(t, with(files, "clusters/a/all.yaml", fluxKustomization("own", "path: shared, targetNamespace: istio-system")))
	refused(t, job+" --since HEAD", "would gain shared/")
}

func TestANewFileGoesNowhereThatItsDeployerPassesOver(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=istio-system gateway.selector.istio=g -w -f ."
	files := map[string]string{"apps/edge/a.yaml": cleanFilter("a")}
	for _, flags := range []string{"", " --into apps/edge"} {
		inTree(t, with(files, "app.yaml", application("own", "source: {path: apps/edge, directory: {include: '{a,app}.yaml'}}")))
		refused(t, job+flags, "which its deployer does not read")
	}
	inTree(t, with(files, "clusters/a/all.yaml", fluxKustomization("own", "path: apps/edge")))
	refused(t, job+" --into apps", "which its deployer does not read")
}

func TestANewFileGoesBesideNothingUnrelated(t *testing.T) {
	const job = "run rewrite-auth-redirects gateway.namespace=edge gateway.selector.istio=g -w -f ."
	inTree(t, with(kustomizations("mesh", cleanFilter("a")), "other/a.yaml", configMap))
	refused(t, job, "has no place for the generated EnvoyFilter")
	if got := written(t, job+" --into mesh"); !strings.Contains(got, "mesh/meshpatch-") {
		t.Errorf("wrote %q", got)
	}
}

func TestAnOverlayEditsNoFileThatAnotherClusterDeploysAsItIs(t *testing.T) {
	for use, overlay := range map[string][]string{
		"a resource": {"over/kustomization.yaml", "resources: [../shared/a.yaml]"},
		"a patch":    {"over/kustomization.yaml", "{resources: [a.yaml], patches: [{path: ../shared/a.yaml}]}", "over/a.yaml", cleanFilter("a")},
	} {
		t.Run(use, func(t *testing.T) {
			inTree(t, with(map[string]string{
				"clusters/a/all.yaml": fluxKustomization("own", "path: shared"), "clusters/b/all.yaml": fluxKustomization("own", "path: over"),
				"shared/a.yaml": oldFilter("a"),
			}, overlay...))
			commit(t)
			refused(t, upgrade+" -w -f over", "shared as own needs other changes in shared/a.yaml")
			succeeds(t, upgrade+" -w -f .")
		})
	}
}

func TestAPatchThatArgoCDAppliesIsStillAPatch(t *testing.T) {
	route := func(host string) string {
		return document("networking.istio.io/v1", "VirtualService", "api", "web", "hosts: ["+host+"]")
	}
	inTree(t, map[string]string{
		"app.yaml":                  application("own", "source: {path: apps, directory: {recurse: true}}"),
		"apps/a/kustomization.yaml": "{resources: [z.yaml], patches: [{path: patch.yaml}]}",
		"apps/a/z.yaml":             route("a"), "apps/a/patch.yaml": route("b"),
	})
	refused(t, "run merge-duplicates onConflict=first -w -f .", "apps/a would")
}
