package settings_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestEveryMinorHasDefaultsAndProfiles(t *testing.T) {
	for _, minor := range istio.Supported.Minors() {
		only := istio.Only(minor).Set()
		for _, chart := range settings.Charts(only) {
			if len(chart.Defaults(minor).Content) == 0 {
				t.Errorf("%s has no defaults on %s", chart, minor)
			}
		}
		for _, name := range settings.Profiles(only) {
			if !node.IsMap(settings.Profile(name).Values(minor)) {
				t.Errorf("the profile %s is no map on %s", name, minor)
			}
		}
		if len(node.Items(settings.OperatorProfile("default").Spec(minor), "components", "ingressGateways")) != 1 {
			t.Errorf("the default profile of %s lacks its gateway", minor)
		}
		if got := node.Text(settings.Istiod.Defaults(minor), "global", "proxy", "clusterDomain"); got != "cluster.local" {
			t.Errorf("the domain on %s is %q", minor, got)
		}
	}
}

func TestReads(t *testing.T) {
	for _, c := range []struct {
		chart      settings.Chart
		path, want string
	}{
		{settings.Istiod, "pilot env ANY", "9-"},
		{settings.Istiod, "env ANY", "24-"},
		{settings.Istiod, "pilot autoscaleMin", "9-"},
		{settings.Istiod, "pilot autoScaleMin", ""},
		{settings.Istiod, "defaults pilot autoscaleMin", "21-"},
		{settings.Istiod, "global useMCP", "9-17"},
		{settings.Istiod, "meshConfig anything", "9-"},
		{settings.Gateway, "service annotations a.example/b", "12-"},
		{settings.Gateway, "service annotation", ""},
		{"stranger", "service", ""},
	} {
		if got := (c.chart.Reads(strings.Fields(c.path)...) & istio.From(istio.Oldest)).Compact(); got != c.want {
			t.Errorf("%s reads %s on %q, want %q", c.chart, c.path, got, c.want)
		}
	}
}

func TestFlags(t *testing.T) {
	verify := settings.LookupFlag("VERIFY_CERTIFICATE_AT_CLIENT")
	for minor, want := range map[istio.Minor]string{20: "false", 21: "true", 24: ""} {
		if got, known := verify.Default(minor); got != want || known != (want != "") || verify.Istiod.Has(minor) != known {
			t.Errorf("the default on %s is %q, want %q", minor, got, want)
		}
	}
	if flag := settings.LookupFlag("PILOT_DEBOUNCE_AFTER"); flag.Agent != 0 || flag.Type(30) != settings.DurationFlag {
		t.Errorf("got %+v", flag)
	}
	if flag := settings.LookupFlag("ISTIO_META_DNS_CAPTURE"); flag.Istiod != 0 || !flag.Agent.Has(30) {
		t.Errorf("got %+v", flag)
	}
}
