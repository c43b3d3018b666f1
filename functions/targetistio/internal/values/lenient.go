package values

import (
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// tightenValues spells for istiod what Envoy let pass in untyped settings. The finding for their type covers it.
func tightenValues(o *envoy.Object) {
	if o.Opaque || o.Message == envoy.AnyType {
		return
	}
	for key, value := range node.Fields(o.Node) {
		field := envoy.Lookup(o.Message).Field(key)
		if field == nil || node.IsNull(value) {
			continue
		}
		element, shape := field.Element()
		seconds, inSeconds := node.Number(value, "seconds")
		switch enum := envoy.Lookup(element); {
		case shape == envoy.List && !node.IsList(value):
			node.Set(o.Node, key, node.List(value))
		case enum != nil && enum.Enum && enum.Field(value.Value) == nil && enum.Field(strings.ToUpper(value.Value)) != nil:
			node.SetText(value, strings.ToUpper(value.Value))
		case element == "google.protobuf.Duration" && inSeconds && len(value.Content) == 2:
			node.Set(o.Node, key, node.String(strconv.Itoa(seconds)+"s"))
		}
	}
}

// dropMisplacedDefaults removes a false that belongs to an enclosing message, where it would only repeat the default.
func dropMisplacedDefaults(p rewrite.Patch, o *envoy.Object) {
	for key, value := range node.Fields(o.Node) {
		if value.Value != "false" || o.Message == envoy.AnyType || envoy.Lookup(o.Message).Field(key) != nil {
			continue
		}
		for above := o.Parent; above != nil && above.Message != envoy.AnyType; above = above.Parent {
			if field := envoy.Lookup(above.Message).Field(key); field != nil && field.Type == "bool" && envoy.Get(above.Node, field.Name) == nil {
				p.Report(fieldDropped, node.Key(o.Node, key), "%s belongs to %s", key, envoy.Lookup(above.Message).ShortName()).
					Changed("removed it, as false is the default there")
				node.Delete(o.Node, key)
				break
			}
		}
	}
}
