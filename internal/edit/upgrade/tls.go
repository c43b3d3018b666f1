package upgrade

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// eachOrigination visits the TLS settings with which DestinationRules open connections to a server outside the mesh's own mTLS.
func (f *finder) eachOrigination(visit func(r *manifest.Resource, tls *node.Node)) {
	for _, r := range f.Select(mesh.DestinationRule) {
		node.Walk(r.Peek("spec"), func(n *node.Node) {
			if tls := node.Get(n, "tls"); slices.Contains([]string{"SIMPLE", "MUTUAL"}, node.Text(tls, "mode")) {
				visit(r, tls)
			}
		})
	}
}

func (f *finder) hostOf(r *manifest.Resource, host *node.Node) string {
	return strings.ToLower(route.Qualify(node.Text(host), r.Namespace(), f.ClusterDomain()))
}

// carriesNoHTTP is true for a ServiceEntry whose ports all state a protocol without a Host header.
func carriesNoHTTP(d definition) bool {
	ports := node.Items(d.Peek("spec"), "ports")
	return d.host != nil && len(ports) > 0 && lists.All(ports, func(port *node.Node) bool {
		return slices.Contains([]string{"TCP", "MONGO", "MYSQL", "REDIS"}, strings.ToUpper(node.Text(port, "protocol")))
	})
}

func (t *trial) missingSNI() {
	hosts := t.definitions()
	// A route may send HTTP to a port of any protocol.
	t.eachDestination(func(_ *manifest.Resource, _ *node.Node, host string) { delete(hosts, host) })
	t.eachOrigination(func(r *manifest.Resource, tls *node.Node) {
		defined := hosts[t.hostOf(r, node.Get(r.Peek("spec"), "host"))]
		if node.Text(tls, "sni") == "" && (len(defined) == 0 || !lists.All(defined, carriesNoHTTP)) {
			t.report(fn.Warning, fn.At(r, tls),
				"the SNI for %s is each request's Host header, which the server must know", node.Text(r.Peek("spec"), "host"))
		}
	})
}

// privateSuffixes end the names for which no public CA issues a certificate.
var privateSuffixes = []string{".local", ".svc", ".internal", ".lan", ".home.arpa", ".global"}

func (t *trial) missingCA() {
	t.eachOrigination(func(r *manifest.Resource, tls *node.Node) {
		if node.Text(tls, "caCertificates")+node.Text(tls, "credentialName") != "" || node.IsTrue(tls, "insecureSkipVerify") {
			return
		}
		host := t.hostOf(r, node.Get(r.Peek("spec"), "host"))
		isPrivate := func(suffix string) bool { return strings.HasSuffix(host, suffix) }
		if !strings.Contains(host, ".") || isPrivate(".svc."+t.ClusterDomain()) || slices.ContainsFunc(privateSuffixes, isPrivate) {
			t.report(fn.Error, fn.At(r, tls),
				"connections to %s fail, since its certificate is verified against the system's roots, which sign no such name", host)
		} else {
			t.reportUndecided(fn.At(r, tls), "connections to %s fail unless a public CA has signed its certificate", host)
		}
	})
}
