package install_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func deployment(metadata, podLabels, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {%s}
spec:
  template:
    metadata: {labels: {%s}}
    spec: {containers: [{name: discovery, %s}]}
`, metadata, podLabels, container)
}

func withImage(image string) string {
	return deployment("name: istiod, namespace: mesh", "app: istiod", "image: '"+image+"'")
}

func meshConfig(name, mesh string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: mesh}\ndata: {mesh: %q}\n", name, mesh)
}

func operator(spec string) string {
	return "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {" + spec + "}\n"
}

// describe gives "namespace revision version root" for each control plane.
func describe(t *testing.T, input string) []string {
	t.Helper()
	var lines []string
	for _, plane := range mesh.Of(fntest.Load(t, input)).Installs() {
		lines = append(lines, strings.Join([]string{plane.Namespace, plane.Revision, plane.Version, plane.RootNamespace}, " "))
	}
	return lines
}

func TestFind(t *testing.T) {
	canary := deployment("name: istiod-canary, namespace: mesh", "app: istiod", "image: 'pilot:1.23.0', env: [{name: REVISION, value: canary}]")
	tests := map[string]struct {
		input string
		want  []string
	}{
		"variant tag":        {withImage("registry:5000/istio/pilot:1.22.8-distroless@sha256:ab"), []string{"mesh default 1.22.8 mesh"}},
		"digest only":        {withImage("registry:5000/pilot@sha256:ab"), []string{"mesh default  mesh"}},
		"vendor's numbering": {withImage("pilot-rhel9:2.6.1"), []string{"mesh default  mesh"}},
		"version label": {
			deployment("name: istiod, namespace: mesh, labels: {app.kubernetes.io/version: 1.26.1}", "app: istiod", "image: 'pilot:latest'"),
			[]string{"mesh default 1.26.1 mesh"},
		},
		"placeholder label": {
			deployment("name: istiod, namespace: mesh, labels: {app.kubernetes.io/version: 1.0.0}", "app: istiod", "image: 'pilot:latest'"),
			[]string{"mesh default  mesh"},
		},
		"no namespace":    {deployment("name: istio-pilot", "", "image: 'istio/pilot:1.1.6'"), []string{" default 1.1.6 istio-system"}},
		"another product": {deployment("name: eureka", "app: eureka", "image: 'autopilot:1.9.0'"), nil},
		"each revision has its own mesh config": {
			withImage("pilot:1.22.8") + canary + meshConfig("istio", "rootNamespace: config") + meshConfig("istio-canary", "trustDomain: x"),
			[]string{"mesh default 1.22.8 config", "mesh canary 1.23.0 istio-system"},
		},
		"operator": {
			operator("tag: 1.20, revision: blue, namespace: mesh, meshConfig: {rootNamespace: config}"),
			[]string{"mesh blue 1.20 config"},
		},
		"later overlay wins": {
			operator("tag: 1.19.0") + operator("tag: 1.20.1") + operator("hub: x"),
			[]string{"istio-system default 1.20.1 istio-system"},
		},
		"Deployment wins over its operator": {
			operator("tag: 1.20.1, namespace: mesh") + withImage("pilot:1.22.8"),
			[]string{"mesh default 1.22.8 mesh"},
		},
		"an overlay takes its base's revision": {
			operator("tag: 1.28.0, revision: canary, meshConfig: {rootNamespace: config}") + operator("meshConfig: {accessLogFile: a}"),
			[]string{"istio-system canary 1.28.0 config"},
		},
		"a canary is no overlay": {
			operator("tag: 1.27.0") + operator("tag: 1.28.0, revision: canary"),
			[]string{"istio-system default 1.27.0 istio-system", "istio-system canary 1.28.0 istio-system"},
		},
		"a gateway's file is no overlay": {
			operator("tag: 1.27.0") + operator("profile: empty") + "metadata: {name: eastwest}\n",
			[]string{"istio-system default 1.27.0 istio-system"},
		},
		"values win over the spec's own fields": {
			operator("values: {global: {tag: 1.27.0}, meshConfig: {rootNamespace: a}}") + operator("tag: 1.28.0, meshConfig: {rootNamespace: b}"),
			[]string{"istio-system default 1.27.0 a"},
		},
		"operators without pilot": {operator("profile: empty") + operator("components: {pilot: {enabled: false}}"), nil},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if got := describe(t, test.input); !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestFindLeavesOtherDocumentsUnparsed(t *testing.T) {
	unparsable := "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  a: 1\n  a: 2\n"
	set := fntest.Load(t, withImage("pilot:1.22.8")+unparsable)
	if planes := install.Find(set, nil); len(planes) != 1 || set.Err() != nil {
		t.Errorf("got %d control planes and error %v", len(planes), set.Err())
	}
	if set.Parse(set.All()); set.Err() == nil {
		t.Error("the other document parses, so this test shows nothing")
	}
}
