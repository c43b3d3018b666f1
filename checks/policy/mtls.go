package policy

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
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
	hosts := map[string]bool{}
	for _, r := range all {
		hosts[route.ReadDestinationRule(r, domain).Host] = true
	}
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
			for _, w := range c.podsOf(s) {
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
