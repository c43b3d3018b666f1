package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// callers holds the service accounts of each namespace that the input shows.
type callers struct {
	accounts   map[string][]string
	namespaces []string
}

// mostCompared bounds the names that one is compared with for a near miss.
const mostCompared = 200

func (c *checker) readCallers() callers {
	all := callers{accounts: map[string][]string{}}
	for _, r := range c.Mesh.List(mesh.NamespaceKind) {
		all.accounts[r.Name()] = nil
	}
	for _, r := range c.Mesh.List(mesh.Kind{Name: "ServiceAccount"}) {
		all.accounts[r.Namespace()] = append(all.accounts[r.Namespace()], r.Name())
	}
	for _, w := range c.Mesh.Workloads() {
		account := cmp.Or(node.Text(w.Pod, "spec", "serviceAccountName"), node.Text(w.Pod, "spec", "serviceAccount"), "default")
		if w.Pod == nil {
			// A chart or istiod names the account of a gateway after it.
			account = w.Name
			all.accounts[w.Namespace] = append(all.accounts[w.Namespace], account+"-service-account", account+"-istio")
		}
		all.accounts[w.Namespace] = append(all.accounts[w.Namespace], account)
	}
	for namespace, accounts := range all.accounts {
		all.accounts[namespace] = lists.Distinct(accounts)
	}
	all.namespaces = slices.Sorted(maps.Keys(all.accounts))
	return all
}

// misspelt returns the one of some sorted names that a name which is not among them was meant to be, or "".
// Names that differ only in digits, such as team-1 and team-2, are siblings.
func misspelt(name string, names []string, near func(string, []string) string) string {
	at, found := slices.BinarySearch(names, name)
	if found || name == "" || strings.Contains(name, "*") {
		return ""
	}
	meant := near(name, names[max(0, at-mostCompared/2):min(len(names), at+mostCompared/2)])
	if digits().ReplaceAllString(meant, "0") == digits().ReplaceAllString(name, "0") {
		return ""
	}
	return meant
}

var digits = lazy.NewRegexp(`\d+`)

// whyNoCaller finds a near miss of a trust domain, a namespace or a service account. Callers may be in other clusters, so none is proven.
func (c *checker) whyNoCaller(p *policy.Authorization, attribute policy.Attribute, value string) nobody {
	var domain, namespace, account string
	switch parts := strings.Split(value, "/"); {
	case attribute == policy.Principal && len(parts) == 5:
		domain, namespace, account = parts[0], parts[2], parts[4]
	case attribute == policy.ServiceAccount && len(parts) == 2:
		namespace, account = parts[0], parts[1]
	case attribute == policy.ServiceAccount:
		namespace, account = p.Namespace(), value
	case attribute == policy.Namespace:
		namespace = value
	}
	domains := []string{install.DefaultDomain}
	allKnown := len(c.Mesh.Configs()) > 0 && len(c.Mesh.Installs()) > 0 && !c.Mesh.IsPartial()
	for _, config := range c.Mesh.Configs() {
		allKnown = allKnown && config.Complete && config.Get("caCertificates") == nil && !placeholder().MatchString(config.Text("trustDomain"))
		domains = slices.Concat(domains, node.Texts(config.Get("trustDomainAliases")), []string{config.Text("trustDomain")})
	}
	slices.Sort(domains)
	if meant := misspelt(domain, domains, oneEdit); meant != "" {
		return nobody{why: fmt.Sprintf("the mesh has no trust domain %s; did you mean %q?", domain, meant)}
	}
	isOwn := func(own string) bool { return policy.Fits(own, domain) || policy.Fits(domain, own) }
	if allKnown && domain != "" && !slices.ContainsFunc(domains, isOwn) {
		return nobody{why: fmt.Sprintf("the mesh has no trust domain %s; write %s, which stands for its own, or add that to trustDomainAliases",
			domain, install.DefaultDomain)}
	}
	known := c.callers()
	if meant := misspelt(namespace, known.namespaces, oneEdit); meant != "" {
		return nobody{why: fmt.Sprintf("the input has no namespace %s; did you mean %q?", namespace, meant)}
	}
	if account == "default" || slices.Contains(known.accounts[""], account) {
		return nobody{}
	}
	near := spell.Related
	if c.Mesh.PodsAreGenerated(namespace) || c.Mesh.IsPartial() {
		near = oneEdit
	}
	if meant := misspelt(account, known.accounts[namespace], near); meant != "" {
		return nobody{why: fmt.Sprintf("the input has no service account %s in %s; did you mean %q?", account, namespace, meant)}
	}
	return nobody{}
}

// oneEdit is for names of which the input often has only some, so that a wider search would find siblings.
func oneEdit(name string, names []string) string {
	return lists.First(names, func(other string) bool { return spell.Within(1, name, other) })
}

// whyNoPeer is for a proxy that never sees a caller's certificate.
func (c *checker) whyNoPeer(g *guard) nobody {
	if g.Proxy == workload.Sidecar && g.seen {
		if mtls := policy.MTLSOf(c.Mesh, g.Workload, 0); mtls.Mode == policy.Disabled {
			return nobody{why: fmt.Sprintf("%s turns mTLS off for %s, so no caller has an identity there", mtls.SetBy, g), proven: !c.Mesh.IsPartial()}
		}
	}
	if g.Proxy == workload.Gateway && g.seen && !c.Mesh.IsPartial() {
		servers, incomplete := c.model.Routes.Servers(g.Workload)
		if !incomplete && !slices.ContainsFunc(servers, func(s route.Server) bool { return s.Mutual || s.Protocol == "hbone" }) {
			return nobody{why: fmt.Sprintf("no server of the gateway %s has the TLS mode MUTUAL or ISTIO_MUTUAL, so no caller has an identity there", g)}
		}
	}
	return nobody{}
}

// whyNoToken compares a value with what the proxy's RequestAuthentications accept.
func (c *checker) whyNoToken(g *guard, p *policy.Authorization, attribute policy.Attribute, value string) nobody {
	patched := slices.ContainsFunc(c.chains().OfFamily(envoy.JWTFilter, c.filters.ScopeOf(policy.AttachmentOf(c.Mesh, p.Resource))),
		func(f *envoyfilter.HTTPFilter) bool { return f.Patch != nil })
	switch {
	case patched, len(g.tokens) == 0 && (!g.seen || c.Mesh.IsPartial()):
		return nobody{}
	case len(g.tokens) == 0:
		return nobody{why: fmt.Sprintf("no RequestAuthentication in the input reaches %s, so no request has a verified token there, "+
			"even if another proxy has verified it; add one with this policy's selector or targetRefs", g), proven: c.Mesh.IsWhole()}
	}
	var accepted []string
	for _, rule := range g.tokens {
		own := []string{rule.Issuer}
		var fits bool
		switch attribute {
		case policy.RequestPrincipal:
			// On Istio 1.20 and before the prefix may end anywhere. The upgrade rules speak for the later ones.
			fits = strings.HasPrefix(value, "*") || strings.HasPrefix(value, rule.Issuer+"/") || policy.Fits(value, rule.Issuer+"/")
		case policy.IssuerClaim:
			fits = policy.Fits(value, rule.Issuer)
		case policy.Audiences, "request.auth.claims[aud]":
			// A token may have further audiences, so only a near miss counts.
			own = rule.Audiences
			fits = len(own) == 0 || slices.ContainsFunc(own, func(audience string) bool { return policy.Fits(value, audience) })
		default:
			fits = true
		}
		if fits || rule.Issuer == "" || strings.Contains(strings.Join(own, " "), "${") {
			return nobody{}
		}
		accepted = append(accepted, own...)
	}
	accepted = lists.Distinct(accepted)
	if attribute != policy.RequestPrincipal && attribute != policy.IssuerClaim {
		if meant := misspelt(value, accepted, oneEdit); meant != "" {
			return nobody{why: fmt.Sprintf("no RequestAuthentication of %s accepts the audience %q; did you mean %q?", g, value, meant)}
		}
		return nobody{}
	}
	issuer := value
	if attribute == policy.RequestPrincipal {
		issuer = value[:max(0, strings.LastIndex(value, "/"))]
	}
	bare := func(issuer string) string { return strings.TrimSuffix(issuer[strings.Index(issuer, "//")+1:], "/") }
	near := oneEdit(issuer, accepted) != "" || slices.ContainsFunc(accepted, func(own string) bool {
		return strings.TrimPrefix(bare(own), "/") == strings.TrimPrefix(bare(issuer), "/")
	})
	if !near && (!g.seen || c.Mesh.IsPartial()) {
		return nobody{}
	}
	return nobody{why: fmt.Sprintf(`%q fits no issuer that %s accepts; its RequestAuthentications have "%s"`, value, g, strings.Join(accepted, `", "`)),
		proven: near && !c.Mesh.IsPartial() || c.Mesh.IsWhole()}
}
