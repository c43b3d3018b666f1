package main

import (
	"regexp"
	"strings"
	"testing"
)

func names(stream string) string {
	var found []string
	for _, name := range regexp.MustCompile(`(?m)^  name: (.*)`).FindAllStringSubmatch(stream, -1) {
		found = append(found, name[1])
	}
	return strings.Join(found, " ")
}

func TestRenderPrintsOneCluster(t *testing.T) {
	files := with(twoOverlays("plain/r.yaml", route("plain"), "sample.yaml", route("sample")),
		"clusters/prod/all.yaml", deploys("prod", "plain"), "clusters/staging/all.yaml", deploys("staging"))
	inTree(t, files)
	expect(t, names(succeeds(t, "render --cluster prod .").out), "prod-a plain")
	expect(t, names(succeeds(t, "render --cluster staging .").out), "a")
	expect(t, names(succeeds(t, "render prod").out), "prod-a")
	expect(t, succeeds(t, "render sample.yaml").out, route("sample"))
	expect(t, places(t, "", "--istio 1.22 --cluster staging ."), "filter-name-old base/a.yaml:10 staging")
	for args, want := range map[string]string{
		".": "choose a cluster with --cluster: prod, staging", "--cluster prd .": "the clusters are prod, staging", "prod staging": "because of prod, staging",
	} {
		if got := meshpatch("", "render "+args); got.code != exitUsage || got.out != "" || !strings.Contains(got.err, want) {
			t.Errorf("%s: %+v", args, got)
		}
	}

	become(t, with(files, "prod/kustomization.yaml", "resources: [../base, 'http://127.0.0.1:1/a.yaml']", "staging/kustomization.yaml", "resources: [gone]"))
	if got := succeeds(t, "render --cluster prod ."); names(got.out) != "a plain" || !strings.Contains(got.err, "prod was rendered without the remote base") {
		t.Errorf("%+v", got)
	}
	for args, code := range map[string]int{"--strict --cluster prod": exitFindings, "--cluster staging": exitUsage} {
		if got := meshpatch("", "render . "+args); got.code != code || got.out != "" {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

// An overlay's filter sees only a part of its cluster. That part has the pods that it selects, wherever they are.
func TestAnOverlayOfARootFilterSeesThePodsThatItSelects(t *testing.T) {
	const pods = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, namespace: far}\n" +
		"spec: {template: {metadata: {labels: {app: web, sidecar.istio.io/inject: 'true'}}, spec: {containers: [{name: web, image: web}]}}}\n"
	filter := strings.Replace(cleanFilter("a"), "match:\n", "match:\n      context: GATEWAY\n", 1) + "  workloadSelector: {labels: {app: web}}\n"
	inTree(t, with(kustomizations("base", filter, "web", pods),
		"a/kustomization.yaml", "resources: [../base]\nnamePrefix: a-", "b/kustomization.yaml", "resources: [../base]\nnamePrefix: b-"))
	if got := meshpatch("", "check --istio 1.28 ."); !strings.Contains(got.out, "far/web") {
		t.Errorf("%+v", got)
	}
}
