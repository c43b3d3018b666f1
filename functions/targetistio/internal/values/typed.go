package values

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var configUntyped = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "config-untyped", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A filter's settings are dropped or rejected: `config` has no type.",
	Effect:   "Envoy's v3 API has no `config` or `per_filter_config`.",
	Advice:   "Run `target-istio`, which writes `typed_config` or `typed_per_filter_config`.",
	Symptoms: []string{`unknown field \\?"(config|per_filter_config|perFilterConfig)\\?"`, `hidden_envoy_deprecated_(per_filter_)?config`},
	Source:   istio.V2Values.Source,
})

var missingTypeSymptoms = []string{
	rewrite.UnregisteredFilter, `Didn't find a registered implementation for '[^']*' with type URL: ''`, `using deprecated types by name without typed_config`,
}

var configMissing = rewrite.DeclareOldForm(^istio.FiltersFoundByName.Set, fn.Rule{
	Code: "typed-config-added", Severity: fn.Info, Unfixed: fn.Error,
	IstioChange: "extension-type-url",
	Summary:     "From Istio 1.19 Envoy rejects the config: a filter or another extension has a name and no type.",
	Effect:      "Envoy finds extensions only by the type of their `typed_config`.",
	Advice:      "Run `target-istio`, which adds the `typed_config`.",
	Symptoms:    missingTypeSymptoms,
	Source:      istio.FiltersFoundByName.Source,
})

var typeUnknown = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "typed-config-unknown", Severity: fn.Error,
	IstioChange: "extension-type-url",
	Summary:     "Envoy rejects an extension that has no `typed_config`.",
	Effect:      "Its name does not tell the type, so none can be added for you.",
	Advice:      "Write `typed_config` with the extension's `@type`, or a `udpa.type.v1.TypedStruct` if istiod does not know that.",
	Symptoms:    missingTypeSymptoms,
})

var typeV2 = rewrite.DeclareOldForm(istio.Always, fn.Rule{
	Code: "type-v2", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Envoy rejects a type of its v2 API.",
	Effect:  "The listener is not loaded, and from Istio 1.19 istiod rejects the EnvoyFilter.",
	Advice:  "Run `target-istio`, which writes the v3 type.",
	Symptoms: []string{
		`The v2 xDS major version is deprecated`, `try using the v3 XDS API`, `using deprecated type_url`,
		`(could not resolve Any message type|Didn't find a registered implementation).*\.v2(alpha\d?)?\.`,
	},
	Source: istio.V2Types.Source,
})

var typeV2Merged = rewrite.DeclareOldForm(istio.V2TypesAdmitted.Set, fn.Rule{
	Code: "type-v2-merged", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "From Istio 1.19 istiod rejects a `MERGE` with a type of Envoy's v2 API.",
	Effect:  "Older versions warn, and read it as v3.",
	Advice:  "Run `target-istio`, which writes the v3 type.",
	Source:  istio.V2TypesAdmitted.Source,
})

// mergesInto reports whether the object is the config that the patch merges into a filter, and so need not be complete.
func mergesInto(p rewrite.Patch, o *envoy.Object) bool {
	return p.Merges() && strings.HasSuffix(p.ApplyTo(), "_FILTER") && p.Config().Body == o.Node
}

// typeConfigs reports whether the object had untyped settings.
func typeConfigs(p rewrite.Patch, o *envoy.Object) (untyped bool) {
	config, entries := node.Key(o.Node, "config"), envoy.Key(o.Node, "per_filter_config")
	if config == nil && entries == nil || o.Message == envoy.AnyType {
		return false
	}
	message := envoy.Lookup(o.Message)
	if config != nil && message.Field("config") == nil && message.Field("typed_config") != nil && envoy.Get(o.Node, "typed_config") == nil {
		name := node.Text(o.Node, "name")
		if name == "" && o.Parent == nil {
			name = node.Text(p.Anchor()) // A MERGE need not repeat the name of the filter that it matches.
		}
		if typed := typed(p, config, name, configType(o, name), node.Get(o.Node, "config")); typed != nil {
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

func typeEntries(p rewrite.Patch, o *envoy.Object) {
	p.Job.Explained[envoy.Key(o.Node, "per_filter_config")] = istio.Always
	untyped := envoy.Get(o.Node, "per_filter_config")
	entries, err := envoy.Ensure(o.Node, envoyfilter.PerRouteField)
	if err != nil || !node.IsMap(untyped) {
		p.Malformed(envoy.Key(o.Node, "per_filter_config"), "per_filter_config and typed_per_filter_config must be maps")
		return
	}
	for name, settings := range node.Fields(untyped) {
		key := node.Key(untyped, name)
		if node.Get(entries, name) != nil {
			p.Report(rewrite.ValueMalformed, key, "typed_per_filter_config has this key too; keep one")
		} else if typed := typed(p, key, name, envoy.RouteConfigOf(envoy.Canonical(envoy.HTTPFilter, name)), settings); typed != nil {
			entries.Content = append(entries.Content, key, typed)
		}
	}
	envoy.Delete(o.Node, "per_filter_config")
}

func configType(o *envoy.Object, name string) string {
	if name != "tls" && name != "envoy.transport_sockets.tls" {
		return envoy.ConfigOf(envoy.Canonical(o.Message, name))
	}
	if o.Parent != nil && o.Parent.Message == envoy.FilterChain {
		return envoy.DownstreamTLS
	}
	return envoy.UpstreamTLS
}

// typed gives untyped settings their type, or reports why it cannot and returns nil.
func typed(p rewrite.Patch, at *node.Node, name, message string, settings *node.Node) *node.Node {
	if node.IsNull(settings) {
		settings = node.Map()
	}
	switch {
	case message == "":
		p.Report(typeUnknown, at, `Envoy no longer reads untyped settings, and the name %q does not tell their type; move them to a typed config with an "@type"`, name)
		return nil
	case !node.IsMap(settings):
		p.Report(rewrite.ValueMalformed, at, "the settings of %s are %s, not a map", name, node.Describe(settings))
		return nil
	}
	if len(settings.Content) > 0 {
		p.RefuseIfDead(at, "untyped config", istio.V2Values.Set)
		p.RefuseUnlessAsked(at, "untyped config", istio.V2Values.Set)
	} else {
		p.RefuseIfDead(at, "a filter without typed_config", istio.FiltersFoundByName.Set)
	}
	p.Report(configUntyped, at, "Envoy no longer reads untyped settings").Changed("gave them the type %s", message)
	return pack(p, message, settings)
}

// pack makes an Any of a message's fields, as a TypedStruct if istiod would not know the type.
func pack(p rewrite.Patch, message string, fields *node.Node) *node.Node {
	if !p.Job.Target.HasType(message, false) {
		return packOpaque(message, fields)
	}
	typed := envoy.Typed(message)
	typed.Content = append(typed.Content, fields.Content...)
	return typed
}

func packOpaque(message string, fields *node.Node) *node.Node {
	return envoy.Typed(envoy.UDPATypedStruct, node.Entry("type_url", node.String(envoy.TypeURL(message))), node.Entry("value", fields))
}

const transportSocketType = "envoy.config.core.v3.TransportSocket"

// extensionTypes lists the messages that name an extension, and that Envoy could once do without a type in.
var extensionTypes = append([]string{
	transportSocketType, "envoy.config.accesslog.v3.AccessLog", "envoy.config.trace.v3.Tracing.Http",
	"envoy.config.route.v3.RetryPolicy.RetryHostPredicate", "envoy.config.route.v3.RetryPolicy.RetryPriority",
	"envoy.config.cluster.v3.Filter", "envoy.config.core.v3.HealthCheck.CustomHealthCheck", "envoy.config.accesslog.v3.ExtensionFilter",
	"envoy.extensions.filters.network.thrift_proxy.v3.ThriftFilter",
}, envoy.FilterTypes...)

func addTypedConfig(p rewrite.Patch, o *envoy.Object) {
	name := node.Get(o.Node, "name")
	// istiod merges a transport socket only into a cluster that has one of its name, and gives the others this one as it is.
	if !rewrite.IsBare(p, o) || name == nil || completes(p, o) && (o.Message != transportSocketType || p.ApplyTo() != "CLUSTER") {
		return
	}
	what := "a filter"
	if !slices.Contains(envoy.FilterTypes, o.Message) {
		what = "an extension"
	}
	message := configType(o, name.Value)
	if message == "" {
		p.Report(typeUnknown, name, `Istio %s finds %s only by its type, which the name %q does not tell; add typed_config with an "@type"`, p.On(configMissing), what, name.Value)
		return
	}
	p.RefuseIfDead(name, what+" without typed_config", istio.FiltersFoundByName.Set)
	finding := p.Report(configMissing, name, "Istio %s rejects %s without typed_config", p.On(configMissing), what).Changed("added one of the type %s", message)
	if envoy.Canonical(o.Message, name.Value) != name.Value {
		finding.Minors |= p.Minors & istio.OldNamesRejected.Set
	}
	envoy.Put(o.Node, "typed_config", pack(p, message, node.Map()))
}

func useV3Type(p rewrite.Patch, o *envoy.Object) {
	packed := envoy.Unpack(o.Node)
	successor := envoy.Successor(packed.Name)
	if successor == "" {
		return
	}
	r, works := typeV2, istio.V2Types
	if admitted := istio.V2TypesAdmitted; mergesInto(p, o) && p.Minors.Within(admitted.Set) {
		r, works = typeV2Merged, admitted
	} else if mergesInto(p, o) {
		p, works = p.Only(^admitted.Set), admitted
	}
	p.RefuseIfDead(packed.URL, "a type of Envoy's v2 API", works.Set)
	p.Report(r, packed.URL, "%s is of Envoy's v2 API, which is gone", packed.Name).Changed("it is now %s", successor)
	node.SetText(packed.URL, envoy.TypeURL(successor))
}
