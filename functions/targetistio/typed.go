package targetistio

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var configUntyped = declareOldForm(istio.Always, fn.Rule{
	Code: "config-untyped", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A patch has untyped `config` or `per_filter_config`. A run writes `typed_config` or `typed_per_filter_config`.",
	Effect:   "The settings are dropped, or Envoy rejects them.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`unknown field \\?"(config|per_filter_config|perFilterConfig)\\?"`, `hidden_envoy_deprecated_(per_filter_)?config`},
})

const unregisteredFilter = `adding/updating listener.*Didn't find a registered implementation for name`

var missingTypeSymptoms = []string{
	unregisteredFilter, `Didn't find a registered implementation for '[^']*' with type URL: ''`, `using deprecated types by name without typed_config`,
}

var configMissing = declareOldForm(^istio.FiltersFoundByName.Set, fn.Rule{
	Code: "typed-config-added", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A filter has only a name, and Envoy now finds filters by type. A run adds the `typed_config`.",
	Effect:   "Envoy rejects the listener.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: missingTypeSymptoms,
})

var typeUnknown = declareOldForm(istio.Always, fn.Rule{
	Code: "typed-config-unknown", Severity: fn.Error,
	Summary:  "An extension needs a `typed_config`, and its name does not tell the type.",
	Effect:   "Envoy rejects it.",
	Advice:   "Write `typed_config` with the extension's `@type`, or a `udpa.type.v1.TypedStruct` if istiod does not know that.",
	Symptoms: missingTypeSymptoms,
})

var typeV2 = declareOldForm(istio.Always, fn.Rule{
	Code: "type-v2", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A patch has a type of Envoy's v2 API. A run writes its v3 successor.",
	Effect:  "Envoy rejects the listener, and from Istio 1.19 istiod rejects the EnvoyFilter.",
	Advice:  "Run `TargetIstio`.",
	Symptoms: []string{
		`The v2 xDS major version is deprecated`, `try using the v3 XDS API`, `using deprecated type_url`,
		`(could not resolve Any message type|Didn't find a registered implementation).*\.v2(alpha\d?)?\.`,
	},
})

var typeV2Merged = declareOldForm(istio.V2TypesAdmitted.Set, fn.Rule{
	Code: "type-v2-merged", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "A `MERGE` into a filter has a type of Envoy's v2 API. A run writes its v3 successor.",
	Effect:  "istiod warns and reads it as v3. From Istio 1.19 it rejects the EnvoyFilter.",
	Advice:  "Run `TargetIstio`.",
})

// mergesInto reports whether the object is the config that the patch merges into a filter, and so need not be complete.
func (p patch) mergesInto(o *envoy.Object) bool {
	return p.Merges() && strings.HasSuffix(p.ApplyTo(), "_FILTER") && envoy.Unpack(envoy.Get(p.Value(), "typed_config")).Body == o.Node
}

// typeConfigs reports whether the object had untyped settings.
func typeConfigs(p patch, o *envoy.Object) (untyped bool) {
	config, entries := node.Key(o.Node, "config"), envoy.Key(o.Node, "per_filter_config")
	if config == nil && entries == nil || o.Message == envoy.AnyType {
		return false
	}
	message := envoy.Lookup(o.Message)
	if config != nil && message.Field("config") == nil && message.Field("typed_config") != nil && envoy.Get(o.Node, "typed_config") == nil {
		name := extensionName(p, o)
		if typed := p.typed(config, name, configType(o, name), node.Get(o.Node, "config")); typed != nil {
			envoy.Replace(o.Node, "config", "typed_config", typed)
			untyped = true
		}
	}
	if entries != nil && slices.Contains(envoyfilter.RouteObjectTypes, o.Message) {
		typeEntries(p, o)
		untyped = true
	}
	return untyped
}

func typeEntries(p patch, o *envoy.Object) {
	p.job.refused[envoy.Key(o.Node, "per_filter_config")] = true
	untyped := envoy.Get(o.Node, "per_filter_config")
	entries, err := envoy.Ensure(o.Node, envoyfilter.PerRouteField)
	if err != nil || !node.IsMap(untyped) {
		p.malformed(envoy.Key(o.Node, "per_filter_config"), "per_filter_config and typed_per_filter_config must be maps")
		return
	}
	for name, settings := range node.Fields(untyped) {
		key := node.Key(untyped, name)
		if node.Get(entries, name) != nil {
			p.report(valueMalformed, key, "typed_per_filter_config has this key too; keep one")
		} else if typed := p.typed(key, name, envoy.RouteConfigOf(envoy.Canonical(envoy.HTTPFilter, name)), settings); typed != nil {
			entries.Content = append(entries.Content, key, typed)
		}
	}
	envoy.Delete(o.Node, "per_filter_config")
}

// extensionName is the object's name or, for a MERGE without one, that of the filter that it matches.
func extensionName(p patch, o *envoy.Object) string {
	if name := node.Text(o.Node, "name"); name != "" || o.Parent != nil {
		return name
	}
	return node.Text(p.Anchor())
}

func configType(o *envoy.Object, name string) string {
	if name != "tls" && name != "envoy.transport_sockets.tls" {
		return envoy.ConfigOf(envoy.Canonical(o.Message, name))
	}
	if o.Parent != nil && o.Parent.Message == envoy.FilterChain {
		return downstreamTLS
	}
	return upstreamTLS
}

// typed gives untyped settings their type, or reports why it cannot and returns nil.
func (p patch) typed(at *node.Node, name, message string, settings *node.Node) *node.Node {
	if node.IsNull(settings) {
		settings = node.Map()
	}
	switch {
	case message == "":
		p.report(typeUnknown, at, `Envoy no longer reads untyped settings, and the name %q does not tell their type; move them to a typed config with an "@type"`, name)
		return nil
	case !node.IsMap(settings):
		p.report(valueMalformed, at, "the settings of %s are %s, not a map", name, node.Describe(settings))
		return nil
	}
	if len(settings.Content) > 0 {
		p.refuseIfDead(at, "untyped config", istio.V2Values.Set)
		p.warnIfDead(at, "untyped config", istio.V2Values.Set)
	} else {
		p.refuseIfDead(at, "a filter without typed_config", istio.FiltersFoundByName.Set)
	}
	p.report(configUntyped, at, "Envoy no longer reads untyped settings").Changed("gave them the type %s", message)
	return p.pack(message, settings)
}

// pack makes an Any of a message's fields, as a TypedStruct if istiod would not know the type.
func (p patch) pack(message string, fields *node.Node) *node.Node {
	if !p.job.target.HasType(message, false) {
		return envoy.Typed(envoy.UDPATypedStruct, node.Entry("type_url", node.String(envoy.TypeURL(message))), node.Entry("value", fields))
	}
	typed := envoy.Typed(message)
	typed.Content = append(typed.Content, fields.Content...)
	return typed
}

func isBare(p patch, o *envoy.Object) bool {
	return (o.Parent != nil || !p.Merges()) && cmp.Or(
		envoy.Get(o.Node, "typed_config"), envoy.Get(o.Node, "config_discovery"), node.Get(o.Node, "config")) == nil
}

func addTypedConfig(p patch, o *envoy.Object) {
	name := node.Get(o.Node, "name")
	if !isBare(p, o) || name == nil {
		return
	}
	message := configType(o, name.Value)
	if message == "" {
		p.report(typeUnknown, name, `Istio %s finds a filter only by its type, which the name %q does not tell; add typed_config with an "@type"`, p.on(configMissing), name.Value)
		return
	}
	p.refuseIfDead(name, "a filter without typed_config", istio.FiltersFoundByName.Set)
	p.report(configMissing, name, "Istio %s rejects a filter without typed_config", p.on(configMissing)).Changed("added one of the type %s", message)
	envoy.Put(o.Node, "typed_config", p.pack(message, node.Map()))
}

func useV3Type(p patch, o *envoy.Object) {
	packed := envoy.Unpack(o.Node)
	successor := envoy.Successor(packed.Name)
	if successor == "" {
		return
	}
	r, works := typeV2, istio.V2Types
	if p.mergesInto(o) {
		works = istio.V2TypesAdmitted
	}
	p.refuseIfDead(packed.URL, "a type of Envoy's v2 API", works.Set)
	if p.Minors.Within(typeV2Merged.targets) && p.mergesInto(o) {
		r = typeV2Merged
	}
	p.report(r, packed.URL, "%s is of Envoy's v2 API, which is gone", packed.Name).Changed("it is now %s", successor)
	node.SetText(packed.URL, envoy.TypeURL(successor))
}
