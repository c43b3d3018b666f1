package perroute

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var patchSplit = rewrite.Declare(istio.Always, fn.Rule{
	Code: "patch-split", Severity: fn.Info,
	Summary: "A patch became two that `proxyVersion` tells apart, since no one form is right on the whole range.",
})

// writeKeys puts each entry of a patch under the keys chosen for it, and splits the patch if it needs both the old and the new ones.
func writeKeys(p rewrite.Patch, objects []*routeObject) {
	var changed, differs bool
	for _, h := range objects {
		for _, e := range h.entries {
			differs = differs || !slices.Equal(e.oldKeys, e.newKeys)
			changed = changed || differs || !slices.Equal(e.oldKeys, []string{e.Key})
		}
	}
	write := func(keys func(*entry) []string) {
		for _, h := range objects {
			h.write(keys)
		}
	}
	oldKeys, newKeys := func(e *entry) []string { return e.oldKeys }, func(e *entry) []string { return e.newKeys }
	switch {
	case !changed:
		return
	case !p.Minors.Meets(byCanonicalName):
		write(newKeys)
	case !differs || p.Minors.Within(byCanonicalName):
		write(oldKeys)
	default:
		write(newKeys)
		newer := node.Detach(p.Node)
		write(oldKeys)
		if !narrow(p.Node, p.ProxyVersion, byCanonicalName) || !narrow(newer, p.ProxyVersion, ^byCanonicalName) {
			p.Report(rewrite.KeyRefused, p.Match("proxy"), "this patch needs other per-route keys up to Istio 1.14 than from 1.15, "+
				"and its proxyVersion cannot be divided; write one patch for each side")
			return
		}
		p.InsertAfter(p.Node, newer)
		p.Report(patchSplit, p.Node, "no per-route key is right on all of Istio %s", p.Minors).
			Changed("this patch is now for proxies up to 1.14, and a copy for those from 1.15")
		removeIfEmpty(p, newer)
	}
	removeIfEmpty(p, p.Node)
}

func (h *routeObject) write(keys func(*entry) []string) {
	if len(h.entries) == 0 {
		return
	}
	var content []*node.Node
	for _, e := range h.entries {
		for i, key := range keys(e) {
			keyNode, value := e.KeyNode, e.Value
			if i > 0 {
				keyNode, value = node.String(key), node.Detach(value)
			}
			node.SetText(keyNode, key)
			content = append(content, keyNode, value)
		}
	}
	if len(content) == 0 {
		envoy.Delete(h.Object.Node, envoyfilter.PerRouteField)
		return
	}
	if h.ConfigMap() == nil {
		envoy.Put(h.Object.Node, envoyfilter.PerRouteField, node.Map())
	}
	h.ConfigMap().Content = content
}

// removeIfEmpty removes a patch that has nothing left to merge.
func removeIfEmpty(p rewrite.Patch, item *node.Node) {
	if value := node.Get(item, "patch", "value"); p.Merges() && len(value.Content) == 0 {
		p.Remove(item)
	}
}

// narrow writes into a patch a proxyVersion that admits only the wanted minors among those that it admits now.
// It fails where no list of minors says the same.
func narrow(item *node.Node, now envoyfilter.ProxyVersion, wanted istio.Set) bool {
	if now.Text != "" && now.Minors.Within(wanted) {
		return true
	}
	proxy, err := envoy.Ensure(item, "match", "proxy")
	if err != nil || now.Partial {
		return false
	}
	envoy.Delete(proxy, "proxy_version")
	node.Set(proxy, "proxyVersion", node.String(envoyfilter.Pattern(now.Minors&wanted)))
	return true
}
