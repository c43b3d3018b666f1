package routing

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var certificateShared = rules.Add(fn.Rule{
	Code: "gateway-certificate-shared", Severity: fn.Warning,
	Summary: "Browsers get 404 from one of two servers that share a port and a certificate.",
	Effect: "A browser reuses its HTTP/2 connection for every host that the certificate covers, and that connection has only the first " +
		"server's routes. A reload in a new window works, and so does curl.",
	Advice:   "Serve the hosts from one server with a wildcard host, or give each server a certificate for its own hosts alone.",
	Symptoms: []string{`\bIST0138\b`, `Duplicate certificate in multiple gateways`, `404.*(second|another|other) (host|subdomain|domain)`},
})

var certificateKind = mesh.Kind{Group: "cert-manager.io", Name: "Certificate"}

// secretKinds are the resources that stand for a Secret, each with the field that names it. The resource's own name is the default.
var secretKinds = map[mesh.Kind][]string{
	{Name: "Secret"}: nil, {Group: "bitnami.com", Name: "SealedSecret"}: nil,
	certificateKind: {"spec", "secretName"},
	{Group: "external-secrets.io", Name: "ExternalSecret"}: {"spec", "target", "name"},
}

var bySecretName = &mesh.Index{
	Kinds: slices.SortedFunc(maps.Keys(secretKinds), func(a, b mesh.Kind) int { return cmp.Compare(a.Name, b.Name) }),
	Keys: func(_ *mesh.Mesh, r *manifest.Resource) []string {
		if path := secretKinds[mesh.KindOf(r)]; path != nil {
			return []string{cmp.Or(node.Text(r.Root(), path...), r.Name())}
		}
		return []string{r.Name()}
	},
}

// copiers matches the annotations by which controllers copy a Secret to other namespaces.
var copiers = lazy.NewRegexp(`reflector\.v1|replicator\.v1|kubed\.appscode`)

func (c *checker) checkCertificates(w *mesh.Workload) {
	type shared struct {
		port              int
		bind, certificate string
	}
	first := map[shared]route.Server{}
	for _, s := range c.model.Routes.SureServers(w) {
		if node.Text(s.Certificate) == "" || s.Passthrough {
			continue
		}
		c.checkSecret(w, s)
		key := shared{s.Port, s.Bind, s.SecretIn + "/" + s.Certificate.Value}
		if other, taken := first[key]; !taken && s.HTTP {
			first[key] = s
		} else if s.HTTP && !c.answersMisdirected(w) {
			c.checkShared(other, s)
		}
	}
}

// checkSecret looks where istiod does: in the namespace of the pods for an Istio Gateway, and in that of the reference for a listener.
func (c *checker) checkSecret(w *mesh.Workload, s route.Server) {
	const harm = "TLS handshakes fail"
	name, namespace, where := s.Certificate.Value, s.SecretIn, ""
	if mesh.KindOf(s.Gateway) == mesh.IstioGateway {
		namespace, where = w.Namespace, ", where the pods of "+w.Title()+" run"
	}
	if namespace == "" || strings.Contains(name, "/") {
		return
	}
	var elsewhere *manifest.Resource
	for r := range c.Mesh.Lookup(bySecretName, "", name) {
		if r.Namespace() == s.SecretIn {
			c.checkGrant(harm, s.Gateway, s.Certificate, "Secret", s.SecretIn, name)
		}
		if match.SameNamespace(r.Namespace(), namespace).Possible() || copiers().MatchString(node.JSON(r.Root())) {
			return
		}
		elsewhere = cmp.Or(elsewhere, r)
	}
	if elsewhere != nil {
		c.reportUnresolved(false, s.Gateway, s.Certificate, "%s: istiod reads the Secret %s from %s%s, and the input has only %s; move that there",
			harm, name, namespace, where, elsewhere)
	} else if near := spell.Nearest(name, c.unusedSecrets()[namespace]); near != "" {
		c.reportUnresolved(false, s.Gateway, s.Certificate, "%s: the input has no Secret %s in %s, and no Gateway uses one that cert-manager writes; "+
			"did you mean %q?", harm, name, namespace, near)
	}
}

// mostUnused bounds the names that a Secret's is compared with.
const mostUnused = 200

// readUnusedSecrets lists, by namespace, the Secrets of the Certificates that no server names.
func (c *checker) readUnusedSecrets() map[string][]string {
	used, unused := map[string]bool{}, map[string][]string{}
	for _, g := range c.Mesh.Select(mesh.IstioGateway, mesh.KubernetesGateway) {
		for _, s := range route.ServersIn(g) {
			used[node.Text(s.Certificate)] = true
		}
	}
	for _, r := range c.Mesh.Select(certificateKind) {
		if name := node.Text(r.Root(), "spec", "secretName"); !used[name] && len(unused[r.Namespace()]) < mostUnused {
			unused[r.Namespace()] = append(unused[r.Namespace()], name)
		}
	}
	return unused
}

// answersMisdirected looks for the usual remedy, a patch that answers 421, after which a browser opens a new connection.
func (c *checker) answersMisdirected(w *mesh.Workload) bool {
	return slices.ContainsFunc(policy.Candidates(c.Mesh, mesh.EnvoyFilter, w), func(a *policy.Attachment) bool {
		return strings.Contains(node.JSON(node.Get(a.Resource.Root(), "spec")), "421")
	})
}

func (c *checker) checkShared(a, b route.Server) {
	for _, pair := range [][2]route.Server{{a, b}, {b, a}} {
		reused, meant := pair[0], pair[1]
		if host := c.unroutedOn(reused, meant); host != "" && len(reused.Hosts) > 0 && !slices.Equal(reused.Hosts, meant.Hosts) {
			c.report(certificateShared, b.Gateway, b.Certificate, "a browser that has visited %s gets 404 for %s: this server shares port %d "+
				"and the certificate %s with one of %s; serve both from one server", reused.Hosts[0], host, b.Port, b.Certificate.Value, a.Gateway)
			return
		}
	}
}

// unroutedOn returns a host of one server that the other has no route for, or "".
func (c *checker) unroutedOn(reused, meant route.Server) string {
	routedOn := func(s route.Server) []string {
		return lists.FlatMap(c.model.Routes.On(s), func(b route.Binding) []string { return b.Hosts })
	}
	hosts := meant.Hosts
	if known := routedOn(meant); len(known) > 0 {
		hosts, reused.Hosts = known, routedOn(reused)
	}
	return lists.First(hosts, func(host string) bool { return !reused.Serves(host) })
}
