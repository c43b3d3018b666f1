package settings

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const istioctlRefuses = "istioctl refuses this file"

// checkOperator judges the files as istioctl does, which refuses an unknown field. Those of an unknown version may be for an older one.
func checkOperator(pass *fn.Pass, o *install.Operator) {
	s := statedIn(pass, o.Spec, minorsOf(o.Version))
	if o.Files[0].Kind() != "IstioOperator" || s.minors.Last() < settings.Read().First() {
		return
	}
	spec := o.Spec.Get()
	s.checkFields(spec, settings.OperatorFields)
	s.checkFields(node.Get(spec, "components"), settings.OperatorComponents)
	for _, value := range node.Fields(spec, "components") {
		for _, component := range append(node.Items(value), value) {
			s.checkFields(component, settings.ComponentFields)
			s.checkFields(node.Get(component, "k8s"), settings.KubernetesFields)
		}
	}
	s.checkOperatorProfile(node.Get(spec, "profile"))
	for _, at := range [][]string{{"compatibilityVersion"}, {"values", "compatibilityVersion"}} {
		s.checkProfile("compatibilityVersion", settings.CompatibilityPrefix, node.Get(spec, at...))
	}
	for _, at := range [][]string{{"meshConfig"}, {"values", "meshConfig"}} {
		s.checkMessage(node.Get(spec, at...), envoy.MeshConfig, meshConfigLost)
	}
	typed := envoy.Lookup(envoy.ChartValues).Istiod
	if !s.minors.Meets(typed) {
		return
	}
	for _, fault := range s.faults(node.Get(spec, "values"), envoy.ChartValues) {
		if s.minors.Within(typed) && fault.Kind != envoy.Lacking {
			s.report(invalid, fault.Node, "%s: %s", istioctlRefuses, fault.Text)
		} else {
			s.report(unread, fault.Node, "%s unless it is forced to: %s", istioctlRefuses, fault.Text)
		}
	}
}

func (s stated) checkFields(m *node.Node, known []string) {
	for key, value := range node.Fields(m) {
		switch hint := spell.Hint(key, known); {
		case slices.Contains(known, envoy.Camel(key)):
		case hint != "":
			s.report(invalid, value, "%s, because an IstioOperator has no field %s here%s", istioctlRefuses, key, hint)
		default:
			s.report(unread, value, "%s, because an IstioOperator has no field %s here; it has %s", istioctlRefuses, key, strings.Join(known, ", "))
		}
	}
}

// checkOperatorProfile passes over a path, and over a name that is far from Istio's own, which a vendor's istioctl may have.
func (s stated) checkOperatorProfile(profile *node.Node) {
	name, names := node.Text(profile), settings.OperatorProfiles(s.minors)
	if name == "" || slices.Contains(names, name) || !s.minors.Within(settings.Read()) {
		return
	}
	if settings.OperatorProfile(name).Minors() != 0 || spell.Nearest(name, names) != "" {
		s.report(invalid, profile, "%s, because Istio %s has no profile %s; it has %s", istioctlRefuses, s.minors, name, strings.Join(names, ", "))
	}
}
