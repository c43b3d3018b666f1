package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var patchSplit = declare(istio.Always, fn.Rule{
	Code: "patch-split", Severity: fn.Info,
	Summary: "No one form of a patch is right on the whole range, so it becomes two that `proxyVersion` tells apart.",
})

// writeKeys puts each entry under the keys chosen for it, and splits a patch that needs both the old and the new ones.
func writeKeys(holders []*holder) {
	for len(holders) > 0 {
		p, count := holders[0].patch, 1
		for count < len(holders) && holders[count].patch == p {
			count++
		}
		p.writeKeys(holders[:count])
		holders = holders[count:]
	}
}

func (p *patch) writeKeys(holders []*holder) {
	var changed, differs bool
	for _, h := range holders {
		for _, e := range h.entries {
			differs = differs || !slices.Equal(e.oldKeys, e.newKeys)
			changed = changed || differs || !slices.Equal(e.oldKeys, []string{e.key})
		}
	}
	write := func(keys func(*entry) []string) {
		for _, h := range holders {
			h.write(keys)
		}
	}
	oldKeys, newKeys := func(e *entry) []string { return e.oldKeys }, func(e *entry) []string { return e.newKeys }
	switch {
	case !changed:
		return
	case !p.minors.Meets(byCanonicalName):
		write(newKeys)
	case !differs || p.minors.Within(byCanonicalName):
		write(oldKeys)
	default:
		write(newKeys)
		newer := node.Detach(p.node)
		write(oldKeys)
		if !p.pin.narrow(p.node, byCanonicalName) || !p.pin.narrow(newer, ^byCanonicalName) {
			p.report(keyRefused, p.match("proxy"), "this patch needs other per-route keys up to Istio 1.14 than from 1.15, "+
				"and its proxyVersion cannot be divided; write one patch for each side")
			return
		}
		p.insertAfter(p.node, newer)
		p.report(patchSplit, p.node, "no per-route key is right on all of Istio %s", p.minors).
			Changed("this patch is now for proxies up to 1.14, and a copy for those from 1.15")
		p.removeIfEmpty(newer)
	}
	p.removeIfEmpty(p.node)
}

func (h *holder) write(keys func(*entry) []string) {
	if len(h.entries) == 0 {
		return
	}
	var content []*node.Node
	for _, e := range h.entries {
		for i, key := range keys(e) {
			keyNode, value := e.keyNode, e.value
			if i > 0 {
				keyNode, value = node.String(key), node.Detach(value)
			}
			node.SetText(keyNode, key)
			content = append(content, keyNode, value)
		}
	}
	if len(content) == 0 {
		envoy.Delete(h.object.Node, entriesField)
		return
	}
	if h.entryMap() == nil {
		envoy.Put(h.object.Node, entriesField, node.Map())
	}
	h.entryMap().Content = content
}

// removeIfEmpty removes a patch that has nothing left to merge.
func (p *patch) removeIfEmpty(item *node.Node) {
	if value := node.Get(item, "patch", "value"); p.merges() && len(value.Content) == 0 {
		p.remove(item)
	}
}
