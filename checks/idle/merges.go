package idle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var zeroIgnored = rules.Add(fn.Rule{
	Code: "merge-zero-ignored", Severity: fn.Warning,
	Summary:  "A MERGE cannot set a field to false, 0 or empty.",
	Effect:   "Protobuf takes such a value for no value, so the field keeps the one that it has.",
	Advice:   "Change the Istio setting that the value comes from, or `REPLACE` the filter.",
	Symptoms: []string{`\bMERGE\b.*\bfalse\b`, `\bfalse\b.*\bMERGE\b`},
})

var listAppended = rules.Add(fn.Rule{
	Code: "merge-list-appended", Severity: fn.Warning,
	Summary:  "A MERGE appends to a list that Istio has already filled.",
	Effect:   "Istio's entries stay, and come first.",
	Advice:   "Change the Istio setting that fills the list, such as `accessLogFormat`, or insert the entry with a patch of its own kind.",
	Symptoms: []string{`access[- _]?log.*\b(twice|duplicate|double)`, `\b(duplicate|double)d? access[- _]?log`, `multiple upgrade configs with the same name`},
})

// mergedField is a value of a MERGE that goes into an existing message, and is not appended or replaced whole.
type mergedField struct {
	// message is the short name of the message that path starts from.
	message, path string
	field         *envoy.Field
	key, value    *node.Node
}

func (f mergedField) String() string { return f.message + " " + f.path }

// mergedFields follows istiod, which unpacks the typed_config of a filter or a transport socket and no other.
func mergedFields(p *envoyfilter.Patch) []mergedField {
	var fields []mergedField
	var visit func(root, t *envoy.Type, prefix string, value *node.Node)
	visit = func(root, t *envoy.Type, prefix string, value *node.Node) {
		if t == nil {
			return
		}
		for key, child := range node.Fields(value) {
			field := t.Field(key)
			if field == nil {
				continue
			}
			switch element, shape := field.Element(); {
			case element == envoy.AnyType:
				if packed := envoy.Unpack(child); shape == envoy.Single && !packed.Opaque && (prefix == "" || prefix == "transport_socket.") {
					visit(envoy.Lookup(packed.Name), envoy.Lookup(packed.Name), "", packed.Body)
				}
			case shape == envoy.Single && node.IsMap(child):
				visit(root, envoy.Lookup(element), prefix+field.Name+".", child)
			case shape != envoy.Map:
				fields = append(fields, mergedField{root.ShortName(), prefix + field.Name, field, node.Key(value, key), child})
			}
		}
	}
	if root := envoy.Lookup(p.Message()); p.Merges() {
		visit(root, root, "", p.Value())
	}
	return fields
}

// isZero is for the types whose zero value is plain to see. A member of a oneof is set even when it is zero.
func (f mergedField) isZero() bool {
	if f.field.Oneof != "" || !node.IsScalar(f.value) {
		return false
	}
	switch kind := strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(f.field.Type, "google.protobuf."), "Value")); kind {
	case "bool":
		return f.value.Value == "false"
	case "string":
		return f.value.Value == ""
	case "int32", "int64", "uint32", "uint64", "float", "double":
		number, err := strconv.ParseFloat(f.value.Value, 64)
		return err == nil && number == 0
	}
	return false
}

// isWrapped is true for a BoolValue and its like, which take a zero if they had no value before.
func (f mergedField) isWrapped() bool { return strings.HasPrefix(f.field.Type, "google.protobuf.") }

// readMergedFields files the patches under each field that they set to something other than zero.
func (c *checker) readMergedFields() envoyfilter.Indexes[*envoyfilter.Patch] {
	set := envoyfilter.Indexes[*envoyfilter.Patch]{}
	for _, p := range c.filters.Patches() {
		for _, f := range mergedFields(p) {
			if !f.isZero() {
				set.Add(f.String(), p.Scope, p)
			}
		}
	}
	return set
}

var sideOf = map[envoyfilter.Context]istio.Sides{
	envoyfilter.Gateway: istio.OnGateway, envoyfilter.SidecarInbound: istio.OnInbound, envoyfilter.SidecarOutbound: istio.OnOutbound,
}

// settingFor returns what istiod sets the field to on the proxies that get the patch, or nil.
func (c *checker) settingFor(p *envoyfilter.Patch, f mergedField) *istio.Setting {
	i := slices.IndexFunc(istio.Settings, func(s istio.Setting) bool { return s.Message == f.message && s.Path == f.path && s.Meets(p.Minors) })
	if i < 0 {
		return nil
	}
	contexts := c.reachOf(p).ContextsFor(p)
	if len(contexts) == 0 {
		contexts = xds.Contexts
	}
	if !slices.ContainsFunc(contexts, func(context envoyfilter.Context) bool {
		return p.HasContext(context) && istio.Settings[i].Sides&sideOf[context] != 0
	}) {
		return nil
	}
	return &istio.Settings[i]
}

func (c *checker) checkMerge(p *envoyfilter.Patch) {
	if !p.Merges() || !c.checkMergedType(p) {
		return
	}
	c.checkBroadMerge(p)
	fields := mergedFields(p)
	// A patch that has nothing but plain zeros was written to change them.
	onlyZeros := !slices.ContainsFunc(fields, func(f mergedField) bool { return f.path != "name" && (!f.isZero() || f.isWrapped()) })
	var lost []string
	var first *node.Node
	var instead string
	for _, f := range fields {
		setting := c.settingFor(p, f)
		if node.IsList(f.value) {
			c.checkList(p, f, setting)
			continue
		}
		why := c.whyZeroIsLost(p, f, setting)
		if why != "" || onlyZeros && f.isZero() {
			lost, first, instead = append(lost, fmt.Sprintf("%s: %s", f.path, cmp.Or(f.value.Value, `""`))), cmp.Or(first, f.key), cmp.Or(instead, why)
		}
	}
	if len(lost) > 0 {
		c.report(zeroIgnored, p.Filter, first, "a MERGE takes %s for no value, so %s", strings.Join(lost, " and "), cmp.Or(instead, "this patch changes nothing"))
	}
}

// whyZeroIsLost says where the value that stays comes from, or gives "" if there is none.
func (c *checker) whyZeroIsLost(p *envoyfilter.Patch, f mergedField, setting *istio.Setting) string {
	if setting != nil && (f.isZero() || f.value.Value == setting.Zero) {
		if config := c.Mesh.Configs(); f.path == "normalize_path" && len(config) > 0 && node.Text(config[0].Get("pathNormalization", "normalization")) == "NONE" {
			return ""
		}
		return "Istio's own value stays; " + setting.Instead
	}
	if !f.isZero() {
		return ""
	}
	if source := c.meshSettingFor(p, f); source != "" {
		return "the value from " + source + " stays; change it there"
	}
	if others := c.mergedField()[f.String()].Meeting(p.Scope); len(others) > 0 {
		return fmt.Sprintf("the value from %s stays; narrow the match of that patch", others[0].Resource)
	}
	if p.ApplyTo() != "HTTP_FILTER" {
		return ""
	}
	for _, other := range lists.FlatMap(c.chains().Anchorings(p), envoyfilter.Anchoring.Suppliers) {
		own := f
		own.value = envoy.Get(other.Config().Body, strings.Split(f.path, ".")...)
		if own.value != nil && !own.isZero() {
			return fmt.Sprintf("the value from %s stays; change it there, or REPLACE the filter", other.Resource)
		}
	}
	return ""
}

// meshSettingFor names the setting of the mesh or the proxy from which istiod fills a field, if it is set.
func (c *checker) meshSettingFor(p *envoyfilter.Patch, f mergedField) string {
	switch f.String() {
	case "HttpConnectionManager merge_slashes":
		for _, config := range c.Mesh.Configs() {
			if strings.HasSuffix(node.Text(config.Get("pathNormalization", "normalization")), "MERGE_SLASHES") {
				return "the mesh config's pathNormalization"
			}
		}
	case "HttpConnectionManager xff_num_trusted_hops":
		for _, w := range c.reachOf(p).In(envoyfilter.Gateway) {
			if hops, from := c.Mesh.ProxySetting(w, "gatewayTopology", "numTrustedProxies"); hops != nil && hops.Value != "0" {
				return "numTrustedProxies in " + from
			}
		}
	}
	return ""
}

func (c *checker) checkList(p *envoyfilter.Patch, f mergedField, setting *istio.Setting) {
	items := node.Items(f.value)
	some := func(holds func(*node.Node) bool) bool { return slices.ContainsFunc(items, holds) }
	switch {
	case p.Operation() != "MERGE":
	case len(items) == 0:
		if setting != nil || f.path == "access_log" {
			c.report(zeroIgnored, p.Filter, f.key, "a MERGE takes an empty %s for no value, so Istio's entries stay", f.path)
		}
	case f.path == "access_log":
		c.checkAccessLog(p, f)
	case setting == nil:
	case f.path == "upgrade_configs" && !some(func(item *node.Node) bool {
		return strings.EqualFold(node.Text(envoy.Get(item, "upgrade_type")), "websocket")
	}):
	case f.path == "circuit_breakers.thresholds" && !some(func(item *node.Node) bool { return node.Text(item, "priority") != "HIGH" }):
	default:
		c.report(listAppended, p.Filter, f.key, "a MERGE appends to %s: %s", f.path, setting.Instead)
	}
}
