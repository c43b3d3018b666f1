package install_test

import (
	"fmt"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/installtest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func TestChartOf(t *testing.T) {
	const official, mirror = "https://blob.istio.io/istio-release/charts", "oci://registry.example.com/charts"
	istiod := &values.Release{Chart: "istiod", Repository: mirror, Version: "1.30.2"}
	for _, c := range []struct {
		release values.Release
		others  []*values.Release
		want    bool
	}{
		{values.Release{Chart: "gateway", Repository: official}, nil, true},
		{values.Release{Chart: "kiali", Repository: official, Version: "1.30.2"}, nil, false},
		{*istiod, nil, true},
		{values.Release{Chart: "istiod", Repository: mirror, Version: "${ISTIO}"}, nil, true},
		{values.Release{Chart: "istiod", Repository: mirror, Version: "0.3.0"}, nil, false},
		{values.Release{Chart: "gateway", Repository: mirror, Version: "1.30.2"}, nil, false},
		{values.Release{Chart: "gateway", Repository: mirror, Version: "1.30.x"}, []*values.Release{istiod}, true},
		{values.Release{Chart: "gateway", Repository: mirror, Version: "1.12.0"}, []*values.Release{istiod}, false},
		{values.Release{Chart: "gateway", Repository: "https://charts.example.com", Version: "1.30.2"}, []*values.Release{istiod}, false},
		{values.Release{Chart: "gateway", Repository: mirror + "/istio", Version: "1.30.2"}, nil, true},
		{values.Release{Chart: "gateway", Repository: mirror + "/istio", Version: "2.1.0"}, nil, false},
		{values.Release{Chart: "gateway", Repository: mirror, Name: "istio-ingress", Version: "1.30.2"}, nil, true},
		{values.Release{Chart: "base", RepositoryName: "istio"}, nil, true},
	} {
		if _, got := install.ChartOf(&c.release, c.others); got != c.want {
			t.Errorf("%s %s from %s: got %v", c.release.Chart, c.release.Version, c.release.Repository, got)
		}
	}
}

func TestVersionRanges(t *testing.T) {
	for written, want := range map[string]string{
		"1.30.2": "1.30.2-1.30.2", "v1.30.2": "1.30.2-1.30.2", "1.31.0-rc.0": "1.31.0-1.31.0", "1.22.8-tetrate-v0": "1.22.8-1.22.8",
		"1.30": "1.30-1.30", "1.30.x": "1.30-1.30", "~1.30.1": "1.30-1.30", ">=1.28.0 <1.30.0": "1.29-1.29", ">=1.28, <=1.30.1": "1.30-1.30",
		"1.6.8": "1.6.8-1.6.8", "^1.29": "1.29-1.32", "*": "", "": "", "${ISTIO}": "", "main": "",
	} {
		m, _ := installtest.Mesh(installtest.Chart(t, settings.Istiod, written, "istiod", "istio-system", "{}"))
		if got := m.Version(); got != want {
			t.Errorf("%q gives %q, want %q", written, got, want)
		}
	}
}

func TestValuesByMinor(t *testing.T) {
	for _, c := range []struct{ version, values, want string }{
		{"1.23.0", "env: {A: top}", ""},
		{"1.24.0", "env: {A: top}", "top"},
		{"1.24.0", "{env: {A: top}, pilot: {env: {A: legacy}}}", "legacy"},
		{"1.22.0", "defaults: {pilot: {env: {A: wrapped}}}", "wrapped"},
		{"1.20.0", "defaults: {pilot: {env: {A: wrapped}}}", ""},
	} {
		m, _ := installtest.Mesh(installtest.Chart(t, settings.Istiod, c.version, "istiod", "istio-system", c.values))
		if got := m.IstiodFlag("A"); got != c.want {
			t.Errorf("%s on %s: got %q, want %q", c.values, c.version, got, c.want)
		}
	}
}

func TestAmbientChartHoldsFour(t *testing.T) {
	release := installtest.Chart(t, settings.Ambient, "1.30.0", "mesh", "mesh", "{global: {istioNamespace: mesh}, istiod: {revision: blue}}").Release
	release.Repository = "oci://gcr.io/istio-release/charts/samples"
	charts := install.Charts([]*values.Release{release}, nil)
	m, _ := installtest.Mesh(charts...)
	in := m.Installs()[0]
	if got := fmt.Sprintln(len(charts), in.Revision, in.RootNamespace, in.Env("PILOT_ENABLE_AMBIENT")); got != "4 blue mesh true\n" {
		t.Errorf("got %s", got)
	}
}

func TestSailProfiles(t *testing.T) {
	for profile, want := range map[string]string{"default": "", "openshift": "", "ambient": "true", "openshift-ambient": "true"} {
		set := fntest.Load(t, "{apiVersion: sailoperator.io/v1, kind: Istio, metadata: {name: default}, spec: {version: v1.30-latest, profile: "+profile+"}}")
		m, _ := installtest.Mesh(install.SailCharts(set)...)
		if got := m.IstiodFlag("PILOT_ENABLE_AMBIENT"); got != want || m.Version() != "1.30-1.30" {
			t.Errorf("%s: got %q on %s, want %q", profile, got, m.Version(), want)
		}
	}
}

func TestFindingsPointAtTheValue(t *testing.T) {
	m, _ := installtest.Mesh(
		installtest.Chart(t, settings.Istiod, "1.30.0", "istiod", "istio-system",
			"revision: blue\nmeshConfig:\n  accessLogFile: a\n  extensionProviders:\n  - name: login\n    envoyExtAuthzHttp:\n      service: login\n"),
		installtest.Chart(t, settings.Gateway, "1.30.0", "edge", "edge", "name: door\nservice:\n  type: NodePort\n  ports:\n  - {port: 80}\n  - {port: 443}\n"))
	config, service := m.Configs()[0], m.Named(mesh.ServiceKind, "edge", "door")[0]
	for want, place := range map[int]fn.Place{
		7: fn.AtSetting(config.SettingOf(node.Get(config.ExtensionProviders()[0], "envoyExtAuthzHttp", "service"))),
		3: fn.At(service, node.Get(service.Root(), "spec", "type")),
		6: fn.At(service, node.Get(node.Items(service.Root(), "spec", "ports")[1], "port")),
		1: fn.At(service, node.Get(service.Root(), "spec", "selector")),
	} {
		if got := place.Origin(); got.Path != "values.yaml" || got.Line != want {
			t.Errorf("%s is at %v, want line %d", place.Field, got, want)
		}
	}
}

func TestMissingValuesLeaveTheRestUnknown(t *testing.T) {
	for missing, want := range map[string]match.Answer{"": match.No, "Secret values": match.Unknown} {
		charts := []*install.Chart{
			installtest.Chart(t, settings.Istiod, "1.30.0", "istiod", "istio-system", "{}"),
			installtest.Chart(t, settings.Gateway, "1.30.0", "edge", "edge", "{}"),
		}
		for _, c := range charts {
			if missing != "" {
				c.Release.Missing = []string{missing}
			}
		}
		m, _ := installtest.Mesh(charts...)
		_, provider := m.ExtensionProvider("login")
		label := m.Gateways()[0].Pods().SelectedBy(match.Labels{"tier": "outer"})
		if provider != want || label != want || m.Serves("blue") != want {
			t.Errorf("without %q: the provider is %s, the label %s and the tag %s; want %s", missing, provider, label, m.Serves("blue"), want)
		}
	}
}
