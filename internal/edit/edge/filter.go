// Package edge generates the EnvoyFilters that act on requests at the ingress gateway,
// where no controller can undo them.
package edge

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Everything here is spelled the one way that Istio 1.9 and all later versions accept.
const (
	filterPrefix  = "meshpatch."
	httpFilter    = "HTTP_FILTER"
	networkFilter = "NETWORK_FILTER"
	merge         = "MERGE"
	insertBefore  = "INSERT_BEFORE"
	insertAfter   = "INSERT_AFTER"
)

// FilterName names an HTTP filter, and its dynamic metadata, so that no two configs share one.
func FilterName(pass *fn.Pass, job string) string {
	return filterPrefix + job + "." + pass.ConfigName()
}

// LuaFirst is a patch that puts a script at the front of the chain, where it sees every request and response.
// INSERT_BEFORE without an anchor does what INSERT_FIRST does, and works on Istio 1.9 too.
func LuaFirst(name, script string) *node.Node { return LuaBefore("", name, script) }

// LuaBefore is a patch that puts a script just before the filter named anchor.
func LuaBefore(anchor, name, script string) *node.Node {
	return luaPatch(insertBefore, anchor, name, script)
}

// LuaAfter is a patch that puts a script just after the filter named anchor.
func LuaAfter(anchor, name, script string) *node.Node {
	return luaPatch(insertAfter, anchor, name, script)
}

func luaPatch(operation, anchor, name, script string) *node.Node {
	return patch(httpFilter, operation, anchor, extension(name, envoy.Typed(envoy.LuaType, node.Entry("inline_code", node.String(script)))))
}

// PassServerHeader is a patch that stops Envoy from overwriting the server header of every response.
func PassServerHeader() *node.Node {
	return mergeIntoManager("server_header_transformation", node.String("PASS_THROUGH"))
}

func mergeIntoManager(field string, value *node.Node) *node.Node {
	return patch(networkFilter, merge, "", node.Map(node.Entry("typed_config", envoy.Typed(envoy.ConfigOf(envoy.ConnectionManager), node.Entry(field, value)))))
}

func patch(applyTo, operation, anchor string, value *node.Node) *node.Node {
	return envoyfilter.NewPatch(applyTo, operation, envoyfilter.ManagerMatch(envoyfilter.Gateway, 0, anchor), value)
}

// Generate puts the EnvoyFilter meshpatch-JOB-CONFIG on the pods, with -GATEWAY at its end if the config lists gateways.
// After an error finding it returns nil.
func (p *Pods) Generate(pass *fn.Pass, job string, patches ...*node.Node) *manifest.Resource {
	if slices.ContainsFunc(patches, func(own *node.Node) bool { return len((&envoyfilter.Patch{Node: own}).Scripts()) > 0 }) {
		p.reportSharedKey(pass)
	}
	var priority *node.Node
	if value := p.priorityFor(pass, patches); value != 0 {
		priority = node.Int(value)
	}
	attachment := node.Entry("workloadSelector", node.Map(node.Entry("labels", node.StringMap(p.selector))))
	if p.isWaypoint() {
		attachment = p.attachToWaypoint(patches)
	}
	if p.ownNamespace {
		for _, patch := range patches {
			metadata := node.Map(node.Entry(envoyfilter.NamespaceMetadata, node.String(p.namespace)))
			node.Set(node.Get(patch, "match"), "proxy", node.Map(node.Entry("metadata", metadata)))
		}
	}
	spec := node.Map(attachment, node.Entry("priority", priority), node.Entry("configPatches", node.List(patches...)))
	name := "meshpatch-" + job + "-" + pass.ConfigName() + p.suffix
	return pass.Generate(node.Resource("networking.istio.io/v1alpha3", "EnvoyFilter", p.namespace, name, node.Entry("spec", spec)), p.near)
}
