package settings

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const (
	meshConfigLost = "istiod cannot decode the mesh config, and starts on the default one"
	injectionFails = "the pods are not created, because the injector cannot decode their proxy config"
)

// faults returns what is wrong with a message on every one of the minors.
func (s stated) faults(value *node.Node, message string) []envoy.Fault {
	return slices.DeleteFunc(envoy.Target{Minors: s.minors}.Verify(value, message), func(fault envoy.Fault) bool {
		mayBeThere := fault.Kind == envoy.Lacking && (s.minors.First() != s.minors.Last() || !fault.Undecodable && s.planned().Has(fault.Since))
		mayBeNew := fault.Kind == envoy.Unknown && !fault.Misnamed && s.minors.First() > istio.Newest
		return node.IsNull(fault.Node) || mayBeThere || mayBeNew
	})
}

// checkMessage reads a mesh or proxy config as istiod does: it skips unknown fields, and gives up at a wrong type.
func (s stated) checkMessage(value *node.Node, message, harm string) {
	if !node.IsMap(value) && !setsNothing(value) {
		s.report(invalid, value, "%s: it must be a map, not %s", harm, node.Describe(value))
	}
	for _, fault := range s.faults(value, message) {
		switch {
		case fault.Undecodable:
			s.report(invalid, fault.Node, "%s: %s", harm, fault.Text)
		case setsNothing(s.valueOf(fault.Node)):
		case fault.Misnamed:
			s.report(meshSettingLost, fault.Node, "istiod ignores this setting: %s", fault.Text)
		default:
			s.report(unread, fault.Node, "istiod ignores this setting: %s", fault.Text)
		}
	}
	if message == envoy.MeshConfig {
		value = envoy.Get(value, "default_config")
	}
	s.checkFlags(envoy.Get(value, "proxy_metadata"), agent)
}

// checkConfigMaps leaves the ConfigMap that a declared chart implies to checkChart, which has the values.
func checkConfigMaps(pass *fn.Pass) {
	for _, config := range pass.Mesh.Configs() {
		if config.Source == nil || config.Resource.Implied() != nil || !pass.Mesh.InInput(config.Resource) {
			continue
		}
		var minors istio.Set
		if in := pass.Mesh.InstallOf(config.Revision); in != nil {
			minors = minorsOf(in.Version)
		}
		statedIn(pass, config.Values, minors).checkMessage(config.Get(), envoy.MeshConfig, meshConfigLost)
	}
}

func checkProxyAnnotations(pass *fn.Pass) {
	for _, w := range pass.Mesh.PodTemplates(mesh.ProxyConfigAnnotation) {
		text := node.Get(w.Pod, "metadata", "annotations", mesh.ProxyConfigAnnotation)
		if !node.IsString(text) {
			continue
		}
		root, err := manifest.ParseText(text.Value)
		if err != nil {
			pass.Report(invalid, fn.At(w.Resource, text), "%s: it is not YAML: %v", injectionFails, err)
			continue
		}
		own := values.Merge([]values.Layer{{Resource: w.Resource, Root: root, Text: text}})
		statedIn(pass, own, 0).checkMessage(own.Get(), envoy.ProxyConfig, injectionFails)
	}
}
