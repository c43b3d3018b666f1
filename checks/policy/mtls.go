package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var mtlsOneSided = rules.Add(fn.Rule{
	Code: "mtls-one-sided", Severity: fn.Error,
	Summary: "A DestinationRule and the server disagree about mTLS.",
	Effect:  "The server resets each connection, and callers get 503.",
	Advice:  "Delete `tls` from the DestinationRule: Istio then uses mTLS wherever the server takes it.",
	Symptoms: []string{
		`\bIST0113\b`, `upstream connect error or disconnect/reset before headers.*connection (termination|failure)`,
		`WRONG_VERSION_NUMBER`, `filter_chain_not_found`,
	},
})

var mtlsMayBeOneSided = mtlsOneSided.As(fn.Warning, "if the input does not show that the pods have a sidecar, or a part of the cluster was not rendered")

func (c *checker) checkMTLS() {
	all, domain := c.Mesh.Select(mesh.DestinationRule), c.Mesh.ClusterDomain()
	hosts := lists.Set(lists.Map(all, func(r *manifest.Resource) string { return route.ReadDestinationRule(r, domain).Host }))
	for _, r := range c.Mesh.Editable(all) {
		rule := route.ReadDestinationRule(r, domain)
		if !rule.SetsTLS() {
			continue
		}
		check := func(w *mesh.Workload, port xds.Port) {
			for _, tls := range rule.TLSOn(port.Number, w.Labels) {
				c.checkEnds(r, tls, w, port.Target)
			}
		}
		seen := false
		for _, s := range c.model.ServicesIn(rule.Host) {
			// A Service without a selector, such as an ExternalName, need not lead to the pods of its namespace.
			seen = seen || node.Get(s.Resource.Root(), "spec", "selector") == nil
			for _, w := range c.Mesh.PodsOf(s.Resource) {
				seen = true
				for _, port := range xds.PortsOf(s.Resource, w) {
					if narrowestFor(s.Host, hosts) == rule.Host && w.Captures(port.Target) {
						check(w, port)
					}
				}
			}
		}
		if _, namespace := c.model.SplitHost(rule.Host); !seen && namespace != "" {
			check(&mesh.Workload{Namespace: namespace, Proxy: workload.UnknownProxy}, xds.Port{})
		}
	}
}

// narrowestFor gives the host of the DestinationRule that counts for a service, or "".
func narrowestFor(host string, hosts map[string]bool) string {
	if hosts[host] {
		return host
	}
	for i := range len(host) + 1 {
		if pattern := "*" + host[i:]; hosts[pattern] {
			return pattern
		}
	}
	return ""
}

func (c *checker) checkEnds(r *manifest.Resource, tls *node.Node, w *mesh.Workload, port int) {
	if w.Ambient == match.Yes || w.Proxy == workload.Gateway || w.Proxy == workload.Waypoint {
		return
	}
	mode, server := cmp.Or(node.Text(tls, "mode"), "DISABLE"), policy.MTLSOf(c.Mesh, w, port)
	pods := "the pods of " + w.Namespace
	if w.Resource != nil {
		pods = w.Title()
	}
	rule, at := either(w.Proxy == workload.Sidecar && !c.Mesh.IsPartial(), mtlsOneSided, mtlsMayBeOneSided), cmp.Or(node.Get(tls, "mode"), tls)
	// A mesh-wide STRICT says nothing of pods that may have no sidecar, for which such a rule is the usual exception.
	enforced := w.Proxy == workload.Sidecar || w.Proxy == workload.UnknownProxy && server.SetBy != nil && server.SetBy.Namespace() == w.Namespace
	switch {
	case (mode == "DISABLE" || mode == "SIMPLE") && server.Mode == policy.Strict && enforced:
		c.report(rule, r, at, "callers get 503: with the mode %s they present no certificate, and %s demands mTLS for %s; "+
			"delete tls here, or write ISTIO_MUTUAL", mode, server.SetBy, pods)
	case mode == "ISTIO_MUTUAL" && server.Mode == policy.Disabled:
		c.report(rule, r, at, "callers get 503: they use mTLS, and %s turns it off for %s; delete tls here", server.SetBy, pods)
	case mode == "ISTIO_MUTUAL" && w.Proxy == workload.NoProxy && !w.Ambient.Possible() && !strings.HasPrefix(node.Text(r.Root(), "spec", "host"), "*"):
		c.report(mtlsMayBeOneSided, r, at, "callers get 503: they use mTLS, and %s has no sidecar to end it; delete tls here", pods)
	}
}

// checkPeers finds the PeerAuthentications that istiod passes over, in whole or for a port, and those that no caller meets.
func (c *checker) checkPeers() {
	type reach struct{ namespace, selector, revision string }
	first, plainText := map[reach]*manifest.Resource{}, c.callsInPlainText()
	for _, r := range c.Mesh.Select(mesh.PeerAuthentication) {
		a, peer := policy.AttachmentOf(c.Mesh, r), policy.ReadPeer(r)
		key := reach{a.Namespace, a.Selector.String(), r.Labels()["istio.io/rev"]}
		if other := first[key]; other == nil {
			first[key] = r
		} else if a.Namespace != "" && other.Name() != r.Name() && !policy.SaySame(r, other) {
			c.report(mayBeUnattached, r, peer.Mode, "%s is for the same pods, and istiod applies only the older of the two; keep one", other)
		}
		if plainText && node.Text(peer.Mode) == policy.Strict {
			c.report(mtlsMayBeOneSided, r, peer.Mode, "callers get 503: the mesh config turns enableAutoMtls off, "+
				"and no DestinationRule in the input has them use mTLS; delete that setting")
		}
		c.checkPeerPorts(a, peer)
	}
}

func (c *checker) callsInPlainText() bool {
	mayBeOn := func(config *install.Config) bool { return config.Text("enableAutoMtls") != "false" }
	isMutual := func(r *manifest.Resource) bool {
		return strings.Contains(node.JSON(node.Get(r.Root(), "spec")), "MUTUAL")
	}
	return len(c.Mesh.Configs()) > 0 && !slices.ContainsFunc(c.Mesh.Configs(), mayBeOn) && !c.Mesh.IsPartial() &&
		!slices.ContainsFunc(c.Mesh.Select(mesh.DestinationRule), isMutual)
}

// checkPeerPorts finds a Service's port in portLevelMtls, which goes by the pods' ports.
func (c *checker) checkPeerPorts(a *policy.Attachment, peer policy.Peer) {
	if len(peer.Ports) == 0 || len(a.Selector) == 0 || a.InRoot.Possible() {
		return
	}
	pods := c.Mesh.WorkloadsSelectedBy(a.Namespace, a.Selector)
	for _, number := range slices.Sorted(maps.Keys(peer.Ports)) {
		mayHave := func(w *mesh.Workload) bool {
			_, own := c.targetOf(w, number)
			return own || w.Proxy == workload.Gateway
		}
		if len(pods) == 0 || slices.ContainsFunc(pods, mayHave) {
			continue
		}
		if target, _ := c.targetOf(pods[0], number); target != 0 && peer.Ports[target] == nil {
			c.report(unmatchable, a.Resource, peer.Ports[number], "this mode holds for no connection: port %d is the Service's, "+
				"and %s gets those connections on its targetPort; write %d", number, pods[0], target)
		}
	}
}
