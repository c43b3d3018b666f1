package spec

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var specInvalid = rewrite.Declare(istio.Always, fn.Rule{
	Code: "spec-invalid", Severity: fn.Error,
	Summary: "The EnvoyFilter is not valid on any Istio version.",
	Effect:  "It is rejected, or the field is pruned. A pruned match or selector makes the patch reach more than it should.",
	Advice:  "Correct the name, or the indentation.",
	Symptoms: []string{
		`Envoy filter: (missing (applyTo|patch)|invalid regex for proxy version|applyTo for .* cannot have|subfilter match|filter match has no name)`,
		`unknown field \\?"spec\.configPatches`,
	},
})

// shape describes a value in an EnvoyFilter's spec. The zero shape is a string.
type shape struct {
	fields map[string]shape
	values []string
	list   bool
	number bool
	// free is a map with any keys. With stringValues, each value is a string.
	free, stringValues bool
}

type fields = map[string]shape

// object has strings under the names, and the other fields.
func object(names string, others fields) shape {
	all := fields{}
	maps.Copy(all, others)
	for name := range strings.FieldsSeq(names) {
		all[name] = shape{}
	}
	return shape{fields: all}
}

func oneOf(values string) shape { return shape{values: strings.Fields(values)} }

func listOf(item shape) shape {
	item.list = true
	return item
}

var number, stringMap = shape{number: true}, shape{free: true, stringValues: true}

// legacyShape describes an item of spec.filters, as far as it can become a patch.
var legacyShape = object("filter_name filter_type", fields{
	"listener_match":  object("listener_type listener_protocol port_name_prefix", fields{"port_number": number, "address": listOf(shape{})}),
	"insert_position": object("index relative_to", nil),
	"filter_config":   {free: true},
})

var specShape = object("", fields{
	"priority":          number,
	"workload_selector": object("", fields{"labels": stringMap}),
	"target_refs":       listOf(object("group kind name namespace", nil)),
	"config_patches": listOf(object("", fields{
		"apply_to": {values: slices.Sorted(maps.Keys(envoy.ValueTypes))},
		"patch": object("", fields{
			"operation":    oneOf("MERGE ADD REMOVE INSERT_BEFORE INSERT_AFTER INSERT_FIRST REPLACE MERGE_AND_REPLACE_LIST"),
			"filter_class": oneOf("UNSPECIFIED AUTHN AUTHZ STATS"),
			"value":        {free: true},
		}),
		"match": object("", fields{
			"context":  oneOf("ANY SIDECAR_INBOUND SIDECAR_OUTBOUND GATEWAY WAYPOINT"),
			"proxy":    object("proxy_version", fields{"metadata": stringMap}),
			"cluster":  object("service subset name", fields{"port_number": number}),
			"waypoint": {free: true},
			"listener": object("port_name listener_filter name", fields{
				"port_number": number,
				"filter_chain": object("name sni transport_protocol application_protocols", fields{
					"destination_port": number,
					"filter":           object("name", fields{"sub_filter": object("name", nil)}),
				}),
			}),
			"route_configuration": object("port_name gateway name", fields{
				"port_number": number,
				"vhost": object("name domain_name", fields{
					"route": object("name", fields{"action": oneOf("ANY ROUTE REDIRECT DIRECT_RESPONSE")}),
				}),
			}),
		}),
	})),
})

func checkSpec(f rewrite.Filter) {
	checkShape(f, f.Spec, "spec", specShape)
	for _, p := range f.Patches {
		if problem := incomplete(p); problem != "" && node.IsMap(p.Node) {
			f.Report(specInvalid, p.Node, "istiod rejects this patch: %s", problem)
		}
	}
}

// checkShape reports whether the value has the shape.
func checkShape(f rewrite.Filter, value *node.Node, name string, s shape) bool {
	_, isNumber := node.Number(value)
	switch isMap := s.free || s.fields != nil; {
	case node.IsNull(value):
		return true
	case s.list != node.IsList(value) || !s.list && isMap != node.IsMap(value):
		f.Malformed(value, "%s cannot be %s", name, node.Describe(value))
	case s.list:
		return checkItems(f, value, name, s)
	case isMap:
		return checkFields(f, value, name, s)
	case s.number && !isNumber:
		f.Malformed(value, "%s takes a whole number, without quotes", name)
	case !s.number && !node.IsString(value):
		f.Malformed(value, "%s takes a string; quote the value", name)
	case s.values != nil && !slices.Contains(s.values, value.Value):
		f.Report(specInvalid, value, "no Istio has the %s %q%s", name, value.Value, spell.Hint(value.Value, s.values))
	default:
		return true
	}
	return false
}

func checkItems(f rewrite.Filter, list *node.Node, name string, s shape) bool {
	ok := true
	s.list = false
	for _, item := range list.Content {
		if node.IsNull(item) {
			f.Malformed(item, "an item of %s cannot be empty", name)
		}
		ok = !node.IsNull(item) && checkShape(f, item, "an item of "+name, s) && ok
	}
	return ok
}

func checkFields(f rewrite.Filter, m *node.Node, name string, s shape) bool {
	ok := true
	for key, value := range node.Fields(m) {
		switch field, known := s.fields[envoy.Snake(key)]; {
		case known || s.stringValues:
			ok = checkShape(f, value, key, field) && ok
		case !s.free && !f.Job.Explained[node.Key(m, key)]:
			var names []string
			for _, field := range slices.Sorted(maps.Keys(s.fields)) {
				names = append(names, envoy.Camel(field))
			}
			ok = false
			f.Report(specInvalid, node.Key(m, key), "%s has no field %q in any Istio%s", name, key, spell.Hint(key, names))
		}
	}
	return ok
}

// matchKinds gives the kind of match that goes with each applyTo.
var matchKinds = map[string]string{
	"LISTENER": "listener", "FILTER_CHAIN": "listener", "NETWORK_FILTER": "listener", "HTTP_FILTER": "listener", "CLUSTER": "cluster",
	"ROUTE_CONFIGURATION": "route_configuration", "VIRTUAL_HOST": "route_configuration", "HTTP_ROUTE": "route_configuration",
}

// incomplete says what istiod's validation finds missing or out of place, or "".
func incomplete(p *envoyfilter.Patch) string {
	for _, kind := range []string{"listener", "route_configuration", "cluster"} {
		if wanted := matchKinds[p.ApplyTo()]; wanted != "" && kind != wanted && p.Match(kind) != nil {
			return p.ApplyTo() + " takes a match on " + envoy.Camel(wanted) + ", not " + envoy.Camel(kind)
		}
	}
	filter := p.Match("listener", "filter_chain", "filter")
	sub := envoy.Get(filter, "sub_filter")
	switch {
	case p.ApplyTo() == "":
		return "it has no applyTo"
	case p.Operation() == "":
		return "it has no patch.operation"
	case p.Operation() != "REMOVE" && p.Value() == nil:
		return "it has no patch.value"
	case p.ProxyVersion.Err != nil && !errors.Is(p.ProxyVersion.Err, envoyfilter.ErrTooLarge):
		return "its proxyVersion is no regular expression"
	case filter != nil && node.Text(filter, "name") == "", sub != nil && node.Text(sub, "name") == "":
		return "its match on a filter has no name"
	case sub != nil && (p.ApplyTo() != "HTTP_FILTER" || envoy.Canonical(envoy.NetworkFilter, node.Text(filter, "name")) != envoy.ConnectionManager):
		return "subFilter needs applyTo HTTP_FILTER, and the filter name " + envoy.ConnectionManager
	}
	return ""
}
