package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const providerEffect = "A CUSTOM AuthorizationPolicy denies every request that its rules match, and a Telemetry sends nothing."

var providerMissing = rules.Add(fn.Rule{
	Code: "provider-missing", Severity: fn.Error,
	Summary:  "A policy or a Telemetry names an extension provider that the mesh config lacks, or whose server the proxy cannot find.",
	Effect:   providerEffect,
	Advice:   "Add the provider to `meshConfig.extensionProviders` with the full host and a port of its Service, or correct the name.",
	Symptoms: []string{`due-to-bad-CUSTOM-action`, `available providers are \[.*\] but found`, `could not find service \S+ in Istio service registry`},
})

var serverMayBeMissing = providerMissing.As(fn.Warning, "if the provider's Service may come from outside the input")

var providerUnlisted = rules.Add(fn.Rule{
	Code: "provider-unlisted", Severity: fn.Warning,
	Summary: "A policy or a Telemetry names an extension provider that the input's part of the mesh config lacks.",
	Effect:  "Unless an overlay or a second ConfigMap adds it: " + providerEffect,
	Advice:  "Add the provider to `meshConfig.extensionProviders`, or give check the rendered `istio` ConfigMap.",
})

func (c *checker) checkProviders(policies []*policy.Authorization) {
	for _, p := range policies {
		if p.Action == policy.Custom && c.Mesh.InInput(p.Resource) {
			c.checkProvider(p.Resource, p.Provider, true)
			c.checkServer(p)
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Mentioning("providers", mesh.Telemetry)) {
		for _, name := range policy.ProvidersOf(r) {
			c.checkProvider(r, name, false)
		}
	}
}

func (c *checker) checkProvider(r *manifest.Resource, name *node.Node, authorizes bool) {
	configs := c.Mesh.Configs()
	if node.Text(name) == "" || len(configs) == 0 {
		return
	}
	provider, has := c.Mesh.ExtensionProvider(name.Value)
	if has == match.Yes {
		if authorizes && policy.ReadProvider(provider).Settings == nil {
			c.Report(providerMissing, fn.At(r, name), "the provider %q has neither envoyExtAuthzHttp nor envoyExtAuthzGrpc, so the requests that this policy matches are denied", name.Value)
		}
		return
	}
	rule, harm := providerMissing, "nothing is sent to it"
	// Nobody gives a second provider a name that is one letter off. The digit of OAuth 2 tells no two names apart.
	plain := strings.NewReplacer("oauth2", "oauth").Replace
	isMeant := func(other string) bool { return spell.IsOneOff(plain(name.Value), plain(other)) }
	// A whole cluster has all overlays of its IstioOperator.
	isOpen := func(config *install.Config) bool {
		return !config.Complete && (config.Source != nil || !c.Mesh.IsWhole())
	}
	mayBeAdded := slices.ContainsFunc(configs, isOpen) || c.Mesh.IstiodFlag("SHARED_MESH_CONFIG") != ""
	if has == match.Unknown && mayBeAdded && !slices.ContainsFunc(configs[0].ProviderNames(), isMeant) {
		rule = providerUnlisted
	}
	if authorizes {
		harm = "the requests that this policy matches are denied"
	}
	c.Report(rule, fn.At(r, name), "the mesh config in %s has no extension provider %q, so %s%s", configs[0].Resource, name.Value, harm, spell.Hint(name.Value, configs[0].ProviderNames()))
}

var providersConflict = rules.Add(fn.Rule{
	Code: "policy-providers-conflict", Severity: fn.Error,
	Summary: "CUSTOM policies give one proxy two providers.",
	Effect:  "istiod asks neither, and denies every request that any of the policies matches.",
	Advice: "Use one provider for each workload. From Istio " + istio.SeveralProviders.First().String() +
		", istiod's flag `" + severalProviders + "` allows several.",
	Source:   istio.SeveralProviders.Source,
	Symptoms: []string{`due-to-bad-CUSTOM-action`, `only 1 provider can be used per workload`, `multiple CUSTOM authorization providers`},
})

const severalProviders = "PILOT_ENABLE_MULTIPLE_CUSTOM_AUTHZ_PROVIDERS"

func (c *checker) providerOf(p *policy.Authorization) policy.Provider {
	item, _ := c.Mesh.ExtensionProvider(node.Text(p.Provider))
	return policy.ReadProvider(item)
}

func (c *checker) checkRivalProviders(g *guard) {
	custom, minors := g.withAction(policy.Custom), c.minors
	if on, _ := strconv.ParseBool(c.Mesh.IstiodFlag(severalProviders)); on {
		minors &^= istio.SeveralProviders.Set
	}
	for _, p := range custom {
		if first := custom[0]; node.Text(p.Provider) != node.Text(first.Provider) && minors != 0 {
			if !c.Mesh.InInput(p.Resource) {
				p, first = first, p
			}
			c.report(providersConflict, p.Resource, p.Provider, "%s denies every request that this policy or %s matches, because that one names "+
				"the provider %s and this one %s; use one provider", g, first.Resource, node.Text(first.Provider), node.Text(p.Provider)).Minors = minors
		}
	}
}

// checkServer follows processExtensionProvider and LookupCluster in istiod. It reports each provider at the first policy that names it.
func (c *checker) checkServer(p *policy.Authorization) {
	provider, name := c.providerOf(p), node.Text(p.Provider)
	key := reportKey{providerMissing.Code, provider.Settings}
	if provider.Settings == nil || c.reported[key] || strings.Contains(node.JSON(provider.Settings), "${") {
		return
	}
	const denied = "the requests that this policy matches are denied"
	report := func(proven bool, harm, format string, args ...any) *fn.Finding {
		c.reported[key] = true
		rule := either(proven, providerMissing, serverMayBeMissing)
		return c.report(rule, p.Resource, p.Provider, "%s: the provider %s %s", harm, name, fmt.Sprintf(format, args...))
	}
	unreachable := denied
	if provider.FailOpen {
		unreachable = "every request gets through unchecked"
	}
	services := slices.DeleteFunc(slices.Clone(c.model.Services(provider.Host)), func(s *xds.Service) bool {
		return provider.Namespace != "" && s.Resource.Namespace() != provider.Namespace
	})
	hasPort := func(s *xds.Service) bool {
		return len(s.Ports) == 0 || slices.ContainsFunc(s.Ports, func(port xds.Port) bool { return port.Number == provider.Port })
	}
	switch missing, meant := c.model.MissingHost(provider.Host); {
	case !fn.IsDNSLabel(name) && c.minors.Meets(istio.ProviderNameIsLabel.Set):
		minors := c.minors & istio.ProviderNameIsLabel.Set
		report(true, denied, "has a name that Istio %s refuses; use lower-case letters, digits and hyphens", minors).Minors = minors
	case provider.Flaw() != "":
		report(true, denied, "%s", provider.Flaw())
	case missing && meant != "":
		report(c.Mesh.IsWhole() || !strings.Contains(provider.Host, ".svc."), denied,
			"names the service %s, which the input lacks; did you mean %q?", provider.Host, meant)
	case missing:
		_, namespace := c.model.SplitHost(provider.Host)
		report(c.Mesh.Owns(namespace), denied, "names the service %s, which the input lacks", provider.Host)
	case len(services) == 0 && c.Mesh.IsWhole() && !strings.Contains(provider.Host, ".svc."):
		report(false, denied, "names the host %s, and no ServiceEntry in the input has it; add one, or write a Service's full host", provider.Host)
	case len(services) == 0:
	case services[0].Resource.Namespace() != services[len(services)-1].Resource.Namespace():
		report(true, denied, "names a host that both %s and %s define; write it as NAMESPACE/HOST",
			services[0].Resource, services[len(services)-1].Resource)
	case !slices.ContainsFunc(services, hasPort):
		report(true, unreachable, "names port %d, which %s lacks; it has %d", provider.Port, services[0].Resource, services[0].Ports[0].Number)
	case c.lacksHTTP2(provider, services[0]):
		report(c.Mesh.IsWhole(), unreachable, "speaks gRPC, and port %d of %s is not declared as that, so the proxy calls it over HTTP/1.1; "+
			"name the port grpc", provider.Port, services[0].Resource)
	default:
		for _, g := range c.guardsOf[p.Resource] {
			if why := c.model.Hides(g.Workload, services[0]); why != "" && g.seen && len(services) == 1 {
				report(true, unreachable, "is out of reach of %s: %s", g, why)
				return
			}
		}
	}
}

// lacksHTTP2 is false where a DestinationRule, a patch or the mesh config may upgrade the cluster.
func (c *checker) lacksHTTP2(provider policy.Provider, s *xds.Service) bool {
	isHTTP1 := func(p xds.Port) bool {
		return p.Number == provider.Port && !slices.Contains([]string{"grpc", "grpc-web", "http2"}, p.Protocol)
	}
	if provider.HTTP || c.Mesh.IsPartial() || mesh.KindOf(s.Resource) == mesh.KubernetesGateway || !slices.ContainsFunc(s.Ports, isHTTP1) {
		return false
	}
	upgrades := func(r *manifest.Resource) bool {
		return upgradesToHTTP2().MatchString(node.JSON(node.Get(r.Root(), "spec")))
	}
	return !slices.ContainsFunc(c.Mesh.Select(mesh.DestinationRule, mesh.EnvoyFilter), upgrades) &&
		!slices.ContainsFunc(c.Mesh.Configs(), func(config *install.Config) bool { return config.Text("h2UpgradePolicy") == "UPGRADE" })
}

var upgradesToHTTP2 = lazy.NewRegexp(`"UPGRADE"|http2_protocol_options|http2ProtocolOptions`)
