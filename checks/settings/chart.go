package settings

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// release is the values that a repository gives one of Istio's charts, without its defaults.
type release struct {
	stated
	chart *install.Chart
}

func checkChart(pass *fn.Pass, chart *install.Chart) {
	r := release{statedIn(pass, values.Merge(chart.Release.Layers), chart.Minors), chart}
	accepted := r.checkSchema()
	r.checkKeys(accepted, nil)
	r.checkProfiles()
	// The templates see the values after old prefixes are lifted.
	seen := stated{pass, chart.Values, r.minors}
	defaults := chart.Name.Defaults(chart.Minor)
	for key, value := range node.Fields(chart.Values.Get()) {
		if r.values.Get(key) == nil || node.Get(accepted, key) != nil {
			seen.checkShapes(value, node.Get(defaults, key), []string{key})
		}
	}
	switch chart.Name {
	case settings.Istiod:
		if !chart.Release.Rendered {
			seen.checkMessage(chart.Values.Get("meshConfig"), envoy.MeshConfig, meshConfigLost)
		}
		seen.checkFlags(chart.Values.Get(chart.Pilot("env")...), istiod)
		seen.checkInjectorValues()
		seen.checkRevision(chart.Values.Get("revision"))
		for _, overlays := range node.Fields(chart.Values.Get("gatewayClasses")) {
			for key, overlay := range node.Fields(overlays) {
				seen.checkOverlay(key, overlay)
			}
		}
	case settings.Gateway:
		seen.checkFlags(chart.Values.Get("env"), agent)
	}
}

// checkInjectorValues checks the parts of the values that istiod itself decodes, from the injector's ConfigMap.
func (s stated) checkInjectorValues() {
	if !s.minors.Within(envoy.Lookup(envoy.ChartValues).Istiod) {
		return
	}
	decoded := node.Map(node.Entry("global", s.values.Get("global")), node.Entry("sidecarInjectorWebhook", s.values.Get("sidecarInjectorWebhook")))
	for _, fault := range s.faults(decoded, envoy.ChartValues) {
		if fault.Undecodable {
			s.report(invalid, fault.Node, "istiod cannot decode its values, so it injects no pod: %s", fault.Text)
		}
	}
}

// revisionName matches what may end the name of a Service.
var revisionName = lazy.NewRegexp(`^[-a-z0-9]*[a-z0-9]$`)

func (s stated) checkRevision(value *node.Node) {
	switch {
	case setsNothing(value) || !node.IsScalar(value):
	case !revisionName().MatchString(value.Value):
		s.report(invalid, value, "the API server rejects istiod's Service, because a revision takes only lowercase letters, digits and dashes")
	case !node.IsString(value):
		s.report(invalid, value, "the chart fails to render, because revision takes a string; quote the value")
	}
}

// checkShapes finds a list in place of a map or the reverse, a string in place of a list, and a "false" that a template takes as true.
func (s stated) checkShapes(value, fallback *node.Node, path []string) {
	name := strings.Join(path, ".")
	switch {
	case setsNothing(value) || name == "meshConfig":
	case node.IsMap(value) && node.IsMap(fallback):
		for key, field := range node.Fields(value) {
			s.checkShapes(field, node.Get(fallback, key), append(slices.Clone(path), key))
		}
	case node.IsList(value) && node.IsMap(fallback), (node.IsMap(value) || node.IsString(value)) && node.IsList(fallback):
		s.report(invalid, value, "the chart renders this wrongly or not at all, because %s takes %s, not %s",
			name, typeWords[jsonType(fallback)], typeWords[jsonType(value)])
	case node.IsString(value) && value.Value == "false" && path[0] != "global" && slices.Contains([]string{"true", "false"}, node.JSON(fallback)):
		s.report(invalid, value, "the chart takes any string as true, so %s is on; write false without quotes", name)
	}
}

// checkProfiles reports the names that zzz_profile.yaml fails on.
func (r release) checkProfiles() {
	if r.values.Get("defaults") != nil && r.minors.Within(r.chart.Name.Reads("defaults")&^r.chart.Name.Lifts("defaults")) {
		r.report(invalid, r.values.Get("defaults"), "the chart fails to render, because it takes no values under defaults; move them to the top")
	}
	for _, choice := range install.Choices(r.values, r.minors.First()) {
		if choice.Prefix != "" || r.chart.Release.Deployer != install.Sail {
			r.checkProfile(choice.Key, choice.Prefix, choice.Node)
		}
	}
}

func (s stated) checkProfile(key, prefix string, value *node.Node) {
	name, names := node.Text(value), profilesOf(prefix, s.minors)
	if value != nil && !node.IsString(value) {
		name = node.JSON(value) // Helm reads 1.30 as the number 1.3.
	}
	switch {
	case setsNothing(value) || len(names) == 0 || !s.minors.Within(settings.Read()):
	case !slices.Contains(names, value.Value):
		s.report(invalid, value, "the chart fails to render, because Istio %s has no %s %s; it has %s", s.minors, key, name, strings.Join(names, ", "))
	case !node.IsString(value):
		s.report(invalid, value, "the chart fails to render, because %s takes a string; quote the value", key)
	}
}

// profilesOf lists the names that follow a prefix. Without one it lists those that the value profile takes, which are all.
func profilesOf(prefix string, minors istio.Set) []string {
	var names []string
	for _, profile := range settings.Profiles(minors) {
		if name, ok := strings.CutPrefix(profile, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}
