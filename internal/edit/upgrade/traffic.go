package upgrade

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// definition is a Service or a ServiceEntry, at the place that gives it a host.
type definition struct {
	*manifest.Resource
	host *node.Node
}

// definitions returns those of each host.
func (f *finder) definitions() map[string][]definition {
	hosts := map[string][]definition{}
	for _, r := range f.Select(mesh.ServiceKind) {
		host := route.Qualify(r.Name(), r.Namespace(), f.ClusterDomain())
		hosts[host] = append(hosts[host], definition{r, nil})
	}
	for _, r := range f.Select(mesh.ServiceEntry) {
		for _, host := range node.Items(r.Peek("spec"), "hosts") {
			hosts[strings.ToLower(host.Value)] = append(hosts[strings.ToLower(host.Value)], definition{r, host})
		}
	}
	return hosts
}

var routeKinds = []mesh.Kind{
	mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute,
	{Group: gateway.APIGroup, Name: "TLSRoute"}, {Group: gateway.APIGroup, Name: "TCPRoute"},
}

// eachDestination visits the hosts that routes and Ingresses send traffic to.
func (f *finder) eachDestination(visit func(r *manifest.Resource, at *node.Node, host string)) {
	for _, r := range f.Select(routeKinds...) {
		if mesh.KindOf(r) != mesh.VirtualService && f.isForOtherControllers(r) {
			continue
		}
		for _, to := range route.Read(r).Destinations(f.ClusterDomain()) {
			visit(r, cmp.Or(node.Get(to.Node, "host"), to.Node), strings.ToLower(to.Host))
		}
	}
	for _, r := range route.Ingresses(f.Mesh) {
		node.Walk(r.Peek("spec"), func(n *node.Node) {
			if name := node.Get(n, "service", "name"); name != nil {
				visit(r, name, f.hostOf(r, name))
			}
		})
	}
}

func (t *trial) externalNames() {
	hosts, targets := t.definitions(), map[string]string{}
	for host, all := range hosts {
		if spec := all[0].Peek("spec"); node.Text(spec, "type") == "ExternalName" {
			targets[host] = strings.TrimSuffix(strings.ToLower(node.Text(spec, "externalName")), ".")
		}
	}
	if len(targets) == 0 {
		return
	}
	t.eachDestination(func(r *manifest.Resource, at *node.Node, host string) {
		const fact = "this route fails, since %s is only an alias of %s, which no Service or ServiceEntry"
		isExported := func(d definition) bool { return t.IsExported(d.Resource, r.Namespace()) }
		switch target := targets[host]; {
		case targets[target] != "":
			t.report(fn.Error, fn.At(r, at), "this route fails, since %s is only an alias of %s, which is an alias too", host, target)
		case target == "" || slices.ContainsFunc(hosts[target], isExported):
		case len(hosts[target]) > 0:
			t.reportUndecided(fn.At(r, at), "this route fails on proxies to which %s is not exported, since %s is only an alias of %s",
				hosts[target][0], host, target)
		case strings.HasSuffix(target, ".svc."+t.ClusterDomain()):
			t.reportUndecided(fn.At(r, at), fact+" in the input defines", host, target)
		default:
			t.report(fn.Error, fn.At(r, at), fact+" defines", host, target)
		}
	})
	t.eachProvider(func(providers *values.Values, item *node.Node) {
		for _, provider := range node.Fields(item) {
			s := providers.SettingOf(node.Get(provider, "service"))
			host := node.Text(s.Node)
			if target := targets[host[strings.Index(host, "/")+1:]]; target != "" && isUsers(s) {
				t.reportSetting(fn.Error, s, "provider "+node.Text(item, "name"),
					"proxies cannot reach this provider, since %s is only an alias of %s and gets no cluster", host, target)
			}
		}
	})
	for _, r := range t.Select(mesh.EnvoyFilter) {
		node.Walk(r.Peek("spec"), func(n *node.Node) {
			host := n.Value[strings.LastIndex(n.Value, "|")+1:]
			if strings.HasPrefix(n.Value, "outbound|") && targets[host] != "" {
				t.report(fn.Error, fn.At(r, n), "proxies lack this cluster, since %s is only an alias of %s", host, targets[host])
			}
		})
	}
	const idle = "this %s no longer applies, since %s is only an alias of %s"
	for _, r := range t.Select(mesh.HTTPRoute, mesh.GRPCRoute) {
		for _, parent := range route.Read(r).Parents {
			if target := targets[route.Qualify(parent.Name, parent.Namespace, t.ClusterDomain())]; parent.Kind == mesh.ServiceKind && target != "" {
				t.report(fn.Warning, fn.At(r, parent.Node), idle, r.Kind(), parent.Name, target)
			}
		}
	}
	for _, r := range t.Select(mesh.VirtualService, mesh.DestinationRule) {
		spec := r.Peek("spec")
		if mesh.KindOf(r) == mesh.VirtualService && !route.Read(r).ForSidecars() {
			continue
		}
		for _, host := range append(slices.Clip(node.Items(spec, "hosts")), node.Get(spec, "host")) {
			if target := targets[t.hostOf(r, host)]; host != nil && target != "" {
				severity := fn.Warning
				if node.Find(spec, func(n *node.Node) bool { return node.Get(n, "tls", "mode") != nil }) != nil {
					severity = fn.Error
				}
				t.report(severity, fn.At(r, host), idle, r.Kind(), host.Value, target)
			}
		}
	}
}

func (t *trial) overlappingWildcards() {
	wildcards := map[string][]definition{}
	for _, r := range t.Select(mesh.VirtualService) {
		for _, host := range node.Items(r.Peek("spec"), "hosts") {
			if name := strings.ToLower(host.Value); strings.HasPrefix(name, "*") && route.Read(r).ForSidecars() {
				wildcards[name] = append(wildcards[name], definition{r, host})
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(wildcards)) {
		var wider []definition
		for i := 2; i <= len(host); i++ {
			wider = append(wider, wildcards["*"+host[i:]]...)
		}
		for _, own := range wildcards[host] {
			competes := func(d definition) bool { return d.Resource != own.Resource && t.seenTogether(own.Resource, d.Resource) }
			if other := lists.First(wider, competes); other.Resource != nil {
				t.report(fn.Warning, fn.At(own.Resource, own.host), "%s wins over %s of %s, even if that is older", host, other.host.Value, other)
			}
		}
	}
}

// passthroughEntries returns the ServiceEntries with resolution NONE, which is the default.
func (f *finder) passthroughEntries() []*manifest.Resource {
	return slices.DeleteFunc(f.Select(mesh.ServiceEntry), func(r *manifest.Resource) bool {
		return cmp.Or(node.Text(r.Peek("spec"), "resolution"), "NONE") != "NONE"
	})
}

func (t *trial) passthroughTargetPorts() {
	for _, r := range t.passthroughEntries() {
		for _, port := range node.Items(r.Peek("spec"), "ports") {
			if target := node.Get(port, "targetPort"); target != nil && target.Value != "0" && target.Value != node.Text(port, "number") {
				t.report(fn.Error, fn.At(r, target), "traffic to port %s goes to port %s", node.Text(port, "number"), target.Value).
					fix(in(r, target), Delete, "")
			}
		}
	}
}

// seenTogether reports whether the proxies of some namespace see both resources.
func (f *finder) seenTogether(a, b *manifest.Resource) bool {
	first, second := f.ExportedTo(a), f.ExportedTo(b)
	return first == nil || second == nil || slices.ContainsFunc(first, func(namespace string) bool { return slices.Contains(second, namespace) })
}

// contenders returns two definitions of a host that one proxy may see, from other namespaces than one another's, or nil.
func (f *finder) contenders(all []definition) []definition {
	if len(all) < 2 {
		return nil
	}
	exported := slices.DeleteFunc(slices.Clone(all), func(d definition) bool { return slices.Equal(f.ExportedTo(d.Resource), []string{d.Namespace()}) })
	for i, a := range exported {
		for _, b := range exported[i+1:] {
			if a.Namespace() != b.Namespace() && f.seenTogether(a.Resource, b.Resource) {
				return []definition{a, b}
			}
		}
	}
	return nil
}

func (t *trial) duplicateHosts() {
	hosts := t.definitions()
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		pair := t.contenders(hosts[host])
		// Services come first, so this is a Service beside a ServiceEntry.
		if all := hosts[host]; pair == nil && all[0].host == nil && all[len(all)-1].host != nil {
			pair = []definition{all[0], all[len(all)-1]}
		}
		if pair != nil {
			t.report(fn.Warning, fn.At(pair[1].Resource, pair[1].host), "sidecars may change between this and %s for the host %s", pair[0], host)
		}
	}
	first := map[string]*manifest.Resource{}
	for _, r := range t.Select(mesh.HTTPRoute, mesh.GRPCRoute) {
		for _, parent := range route.Read(r).Parents {
			if parent.Kind != mesh.ServiceKind {
				continue
			}
			if other := first[parent.String()]; other == nil {
				first[parent.String()] = r
			} else if other.Namespace() != r.Namespace() {
				t.report(fn.Warning, fn.At(r, parent.Node), "sidecars may change between this and %s for the Service %s", other, parent)
			}
		}
	}
}

func (t *trial) routesToDuplicateHosts() {
	hosts, seen := t.definitions(), map[string]bool{}
	isService := func(p route.Parent) bool { return p.Kind == mesh.ServiceKind || p.Kind == mesh.ServiceEntry }
	t.eachDestination(func(r *manifest.Resource, at *node.Node, host string) {
		// istiod looks for a destination's namespace only on behalf of a sidecar's route.
		own := route.Read(r)
		if !own.ForSidecars() && !own.IsDelegate() && !slices.ContainsFunc(own.Parents, isService) {
			return
		}
		// A sidecar takes the definition in its own namespace.
		hasOwn := func(namespace string) bool {
			return slices.ContainsFunc(hosts[host], func(d definition) bool { return d.Namespace() == namespace })
		}
		if seenBy := t.ExportedTo(r); own.ForSidecars() && seenBy != nil && lists.All(seenBy, hasOwn) {
			return
		}
		if pair := t.contenders(hosts[host]); pair != nil && !seen[host] {
			seen[host] = true
			t.report(fn.Warning, fn.At(r, at), "sidecars of other namespaces may change between %s and %s for this destination", pair[0], pair[1])
		}
	})
}

func (t *trial) unreadyEntries() {
	const networking = "networking.istio.io"
	for _, r := range t.Select(mesh.ServiceEntry, mesh.Kind{Group: networking, Name: "WorkloadGroup"},
		mesh.Kind{Group: networking, Name: "WorkloadEntry"}) {
		at := cmp.Or(node.Get(r.Peek("spec"), "workloadSelector"), node.Get(r.Peek("spec"), "probe"))
		if at != nil || sameValue(r.Annotation("proxy.istio.io/health-checks-enabled"), "true") {
			t.report(fn.Warning, fn.At(r, at), "proxies are sent this %s's unready endpoints too, marked as unhealthy", r.Kind())
		}
	}
}

var plainHeaderName = lazy.NewRegexp(`^([-_A-Za-z0-9]+|@request\.auth\.claims.*)$`)

func (t *trial) headerMatchNames() {
	t.minors &= t.change.Lasts
	// A release that the user or the install names may be past the fix.
	first, last := istio.Ends(t.Version())
	for _, version := range []string{first, last} {
		if r, err := istio.ParseRelease(version); err == nil && r.Minor == changes.HeaderNamesRelaxed.Minor &&
			r.Patch >= changes.HeaderNamesRelaxed.Patch {
			t.minors &^= istio.Only(r.Minor).Set()
		}
	}
	if t.minors == 0 {
		return
	}
	// Where only the minor is known, its current releases are past the fix.
	severity := fn.Error
	if t.minors.First() == changes.HeaderNamesRelaxed.Minor && strings.Count(first, ".") < 2 || !t.change.Lasts.Has(t.to) {
		severity = fn.Warning
	}
	for _, r := range t.Select(mesh.VirtualService) {
		for _, rule := range node.Items(r.Peek("spec"), "http") {
			for _, m := range node.Items(rule, "match") {
				for _, headers := range []*node.Node{node.Get(m, "headers"), node.Get(m, "withoutHeaders")} {
					for name := range node.Fields(headers) {
						if !plainHeaderName().MatchString(name) {
							t.add(severity, fn.At(r, node.Key(headers, name)),
								"Istio 1.23.0 to 1.24.3 rejects this VirtualService for its match on "+name, t.change.Remedy)
						}
					}
				}
			}
		}
	}
}

const dnsCapture = "ISTIO_META_DNS_CAPTURE"

func (t *trial) excludedDNS() {
	check := func(ports, ranges values.Setting) {
		if slices.Contains(commaList(node.Text(ports.Node)), "53") {
			t.report(fn.Warning, fn.AtSetting(ports), "the sidecar no longer answers DNS queries, so the hosts of ServiceEntries may not resolve")
		} else if slices.ContainsFunc(commaList(node.Text(ranges.Node)), mayHoldResolver) {
			t.reportUndecided(fn.AtSetting(ranges), "the sidecar no longer answers DNS queries if the cluster's resolver is in these ranges")
		}
	}
	const ports, ranges = "traffic.sidecar.istio.io/excludeOutboundPorts", "traffic.sidecar.istio.io/excludeOutboundIPRanges"
	// A pod's annotation replaces the chart's value.
	takesPorts, takesRanges := false, false
	for _, w := range t.Workloads() {
		if w.Pod == nil || w.Proxy == workload.NoProxy || !t.capturesDNS(w) {
			continue
		}
		own := node.Get(w.Pod, "metadata", "annotations")
		check(in(w.Resource, node.Get(own, ports)), in(w.Resource, node.Get(own, ranges)))
		if w.Proxy != workload.Gateway {
			takesPorts, takesRanges = takesPorts || node.Get(own, ports) == nil, takesRanges || node.Get(own, ranges) == nil
		}
	}
	for _, r := range t.of(settings.Istiod) {
		forAll := sameValue(node.Text(r.valueOn(t.to, changes.ProxyFlag(dnsCapture, "").Keys)), "true")
		value := func(isTaken bool, key string) (s values.Setting) {
			if forAll || isTaken {
				s = r.get("global", "proxy", key)
			}
			return s
		}
		check(value(takesPorts, "excludeOutboundPorts"), value(takesRanges, "excludeIPRanges"))
	}
}

func commaList(text string) []string { return strings.Split(strings.ReplaceAll(text, " ", ""), ",") }

func (f *finder) capturesDNS(w *mesh.Workload) bool {
	own, _ := f.ProxySetting(w, "proxyMetadata", dnsCapture)
	own = cmp.Or(policy.FromProxyConfig(f.Mesh, w, "environmentVariables", dnsCapture), own)
	if config := f.ConfigOf(w); own == nil && config != nil {
		own = config.Get("defaultConfig", "proxyMetadata", dnsCapture) // Unlike other fields, proxyMetadata is merged.
	}
	return sameValue(node.Text(own), "true")
}

// mayHoldResolver is true for a network, and for the addresses that kube-dns and NodeLocal DNS usually have.
func mayHoldResolver(cidr string) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err == nil && (!prefix.IsSingleIP() || strings.HasSuffix(prefix.Addr().String(), ".10"))
}
