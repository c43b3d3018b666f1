package upgrade

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func (t *trial) principalPrefixes() {
	rules := lists.FlatMap(t.Select(mesh.RequestAuthentication), policy.JWTRules)
	issuers := lists.Distinct(lists.Map(rules, func(rule policy.JWTRule) string { return rule.Issuer }))
	if len(issuers) == 0 {
		return
	}
	for _, r := range t.Select(mesh.AuthorizationPolicy) {
		for _, condition := range policy.ReadAuthorization(r).Conditions() {
			for _, value := range node.Items(condition.List) {
				prefix, isPrefix := strings.CutSuffix(value.Value, "*")
				cut := strings.LastIndex(prefix, "/")
				if condition.Attribute != policy.RequestPrincipal || !isPrefix || cut < 0 || slices.Contains(issuers, prefix[:cut]) {
					continue
				}
				meant := lists.Filter(issuers, func(issuer string) bool { return strings.HasPrefix(issuer, prefix) })
				if len(meant) == 0 {
					continue
				}
				impact := t.report(fn.Error, fn.At(r, value),
					"%s matches no token, since it asks for the issuer %s and not %s", value.Value, prefix[:cut], meant[0])
				if len(meant) == 1 {
					impact.fix(in(r, value), SetText, meant[0]+"/*")
				}
			}
		}
	}
}

// discovers tells whether the istiod of a namespace reads it, or any istiod if the namespace names none.
func (f *finder) discovers(namespace string) match.Answer {
	ns, releases := f.Namespace(namespace), f.of(settings.Istiod)
	if revision, _ := ns.Revision(); f.InstallOf(revision) != nil {
		releases = lists.Filter(releases, func(r *release) bool { return r.install == f.InstallOf(revision) })
	}
	selected, hasSelectors := match.No, false
	for _, r := range releases {
		selectors := discoverySelectors(r)
		if len(selectors) == 0 && (r.config != nil || r.stated != nil) {
			return match.Yes
		}
		for _, selector := range selectors {
			selected, hasSelectors = max(selected, ns.SelectedBy(selector, namespace)), true
		}
	}
	return max(selected, match.Is(!hasSelectors))
}

func discoverySelectors(r *release) []*node.Node {
	return node.Items(r.get("meshConfig", "discoverySelectors").Node)
}

func (t *trial) undiscoveredResources() {
	if len(lists.FlatMap(t.of(settings.Istiod), discoverySelectors)) == 0 {
		return
	}
	doubted := map[string]bool{}
	for _, r := range t.Input() {
		id, namespace := r.Identity(), r.Namespace()
		isRoute := id.Group() == gateway.APIGroup && strings.HasSuffix(id.Kind, "Route")
		isRead := strings.HasSuffix(id.Group(), ".istio.io") && id.Group() != "install.istio.io" ||
			mesh.KindOf(r) == mesh.KubernetesGateway && t.IsIstios(r) || isRoute && !t.isForOtherControllers(r)
		if !isRead || namespace == "" || r.LocalConfig() {
			continue
		}
		const fact = "istiod ignores this %s, since discoverySelectors leave out the namespace %s"
		switch selected := t.discovers(namespace); {
		case selected == match.No && isRoute && !t.isForIstio(r):
			t.reportUndecided(fn.At(r, nil), fact+"; that does no harm if it is for another controller", id.Kind, namespace)
		case selected == match.No:
			t.report(fn.Error, fn.At(r, nil), fact, id.Kind, namespace)
		case selected == match.Unknown && !doubted[namespace]:
			doubted[namespace] = true
			t.reportUndecided(fn.At(r, nil),
				"istiod ignores the resources of %s unless discoverySelectors pick that Namespace, which is not in the input", namespace)
		}
	}
}

func (f *finder) patches() []*envoyfilter.Patch {
	if len(f.List(mesh.EnvoyFilter)) == 0 {
		return nil
	}
	return envoyfilter.Read(f.Mesh, f.span).Patches()
}

var reorderedTCPFilters = []string{"istio.stats", "istio.metadata_exchange", "envoy.filters.network.rbac",
	"envoy.filters.network.ext_authz"}

func (t *trial) tcpFilterOrder() {
	for _, p := range t.patches() {
		inserts := p.Operation() == "INSERT_BEFORE" || p.Operation() == "INSERT_AFTER"
		if p.ApplyTo() == "NETWORK_FILTER" && inserts && p.Minors.Meets(t.minors) && slices.Contains(reorderedTCPFilters, p.CanonicalAnchor()) {
			t.report(fn.Warning, fn.At(p.Resource, p.Anchor()),
				"%s has another place among the TCP filters, and this filter moves with it", p.Anchor().Value)
		}
	}
	table := route.NewTable(t.Mesh)
	hasTCPServer := func(w *mesh.Workload) bool {
		servers, _ := table.Servers(w)
		return w.Proxy == workload.Gateway && slices.ContainsFunc(servers, func(s route.Server) bool { return !s.HTTP })
	}
	for _, r := range t.Select(mesh.AuthorizationPolicy) {
		if policy.ActionOf(r) != policy.Custom {
			continue
		}
		a := policy.AttachmentOf(t.Mesh, r)
		gateways := a.Picked()
		if len(gateways) == 0 {
			gateways = append(gateways, a.StandIn(workload.Gateway))
		}
		if slices.ContainsFunc(gateways, hasTCPServer) {
			t.report(fn.Warning, fn.At(r, nil), "this policy runs before authentication and stats on the gateway's TCP ports")
		}
	}
}

func (t *trial) rbacAnchors() {
	const renamed = "istio.authorization.allow"
	if !t.turnsOn("ENABLE_GATEWAY_API_HTTPROUTE_AUTH") {
		return
	}
	patches := t.patches()
	for _, p := range patches {
		hasTwin := func(other *envoyfilter.Patch) bool {
			return node.Text(other.Anchor()) == renamed && node.Equal(other.Value(), p.Value())
		}
		if p.CanonicalAnchor() != envoy.RBACFilter || !p.HasContext(envoyfilter.Gateway) || !p.Minors.Meets(t.minors) ||
			slices.ContainsFunc(patches, hasTwin) {
			continue
		}
		isGateway := func(w *mesh.Workload) bool { return w.Proxy == workload.Gateway }
		// One for the whole mesh reaches gateways that are out of sight too.
		if picked := p.Attachment.Picked(); p.Attachment.MayBeMeshWide() || len(picked) == 0 || slices.ContainsFunc(picked, isGateway) {
			t.report(fn.Error, fn.At(p.Resource, p.Anchor()),
				"this patch no longer finds a gateway's filter for ALLOW policies, which is named %s", renamed)
		}
	}
}
