package istio

import "strings"

// PluginName is one of the ways in which istiod names the filter of a WasmPlugin or a TrafficExtension.
type PluginName struct {
	// Kind is WasmPlugin or TrafficExtension.
	Kind           string
	prefix, suffix string
	Fact
}

const extensionsModel = "pilot/pkg/model/extensions.go"

// PluginNames lists every form, oldest first. "extenstions" is Istio's own spelling.
var PluginNames = []PluginName{
	{"WasmPlugin", "", "", Fact{Range{12, 20}.Set(), istioSource("1.20.0", extensionsModel)}},
	{"WasmPlugin", "extenstions.istio.io/wasmplugin/", "", Fact{Range{21, 25}.Set(), istioSource("1.21.0", extensionsModel)}},
	{"WasmPlugin", "extensions.istio.io/wasmplugin/", "", Fact{Range{26, 29}.Set(), istioSource("1.26.0", extensionsModel)}},
	{"WasmPlugin", "extensions.istio.io/trafficextension/", "~istio-translated-wasmplugin", Fact{From(30), istioSource("1.30.0", "pilot/pkg/config/kube/extensions/translate.go")}},
	{"TrafficExtension", "extensions.istio.io/trafficextension/", "", Fact{From(30), istioSource("1.30.0", extensionsModel)}},
}

// Of gives the name of a resource's filter.
func (n PluginName) Of(namespace, name string) string {
	return n.prefix + namespace + "." + name + n.suffix
}

// Bare is true for the form NAMESPACE.NAME, which any other filter's name may have too.
func (n PluginName) Bare() bool { return n.prefix == "" }

// PluginFilterName gives the name of the filter of a WasmPlugin or a TrafficExtension on a minor, or "" if that lacks the kind.
func PluginFilterName(kind, namespace, name string, minor Minor) string {
	for _, form := range PluginNames {
		if form.Kind == kind && form.Has(minor) {
			return form.Of(namespace, name)
		}
	}
	return ""
}

// ParsePluginName finds the form that a filter's name has, and the resource that it would stand for.
func ParsePluginName(filter string) (form PluginName, namespace, name string, ok bool) {
	for _, form := range PluginNames {
		rest, hasPrefix := strings.CutPrefix(filter, form.prefix)
		rest, hasSuffix := strings.CutSuffix(rest, form.suffix)
		if namespace, name, hasDot := strings.Cut(rest, "."); hasPrefix && hasSuffix && hasDot && !strings.ContainsAny(rest, "/~") {
			return form, namespace, name, true
		}
	}
	return PluginName{}, "", "", false
}
