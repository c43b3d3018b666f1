package enableiap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	iapIssuer    = "https://cloud.google.com/iap"
	iapPrincipal = iapIssuer + "/*"
	iapKeys      = "https://www.gstatic.com/iap/verify/public_key-jwk"
	iapHeader    = "x-goog-iap-jwt-assertion"
)

var tokenRefused = rules.Add(fn.Rule{
	Code: "iap-token-unplaceable", Severity: fn.Error,
	Source:  istio.IssuerCutAtFirstSlash.Source,
	Summary: "IAP's token cannot be demanded on this gateway.",
	Effect:  "The ports or pods are unknown, a PROXY header or an EnvoyFilter gets around the policy, or this Istio version cannot check the token there. The policy would leave a port open, or deny every request.",
	Advice:  "Name the load balancer's HTTP ports in `ports`. Use Istio 1.5 or later other than 1.21.0, and 1.22 or later for a Gateway API gateway.",
})

var tokenInDoubt = tokenRefused.As(fn.Warning, "if the Istio version may be 1.21.0")

// demandToken generates the policies that let only requests with IAP's token into the protected ports.
func (j *job) demandToken() {
	ports := j.tokenPorts()
	if !j.canDemandToken(ports) {
		return
	}
	j.guardOtherTraffic(ports)
	j.guardOtherPolicies()
	minors, _ := j.Mesh.PossibleMinors(j.pods())
	filters := envoyfilter.Read(j.Mesh, minors)
	patches := filters.PatchesOnAnyMinor(j.pods(), envoyfilter.Gateway)
	j.guardTokenReaders(patches)
	j.guardFilter(patches, envoy.JWTFilter, mesh.RequestAuthentication)
	j.guardFilter(patches, envoy.RBACFilter, mesh.AuthorizationPolicy)
	if filters.TakesProxyProtocol(j.pods()) {
		j.guardEveryPort(ports)
		ports = nil
	}
	if j.Failed() {
		return
	}
	name := "iap-token-" + j.ConfigName()
	j.Generate(build(mesh.RequestAuthentication, name, j.gateway.Namespace, j.authentication()), j.gateway.Resource)
	j.Generate(build(mesh.AuthorizationPolicy, name, j.gateway.Namespace, j.authorization(ports)), j.gateway.Resource)
}

// tokenPorts are those of the config, or else those that the load balancer reaches through IAP.
func (j *job) tokenPorts() []gateway.Port {
	ports := slices.Clone(j.ports)
	if len(ports) == 0 && j.front.viaIngress {
		bound := bindingOf(j.gateway)
		ports = slices.DeleteFunc(portsOf(j.gateway, j.front.ingresses), func(p gateway.Port) bool {
			return bound.value.Resolve(p) != j.config.backendConfig()
		})
	}
	if len(j.ports) == 0 && j.front.viaGateway {
		ports = append(ports, portsOf(j.gateway, j.front.routes)...)
	}
	return slices.DeleteFunc(ports, gateway.Port.IsStatus)
}

func (j *job) canDemandToken(ports []gateway.Port) bool {
	g := j.gateway
	unresolved := slices.IndexFunc(ports, func(p gateway.Port) bool { return p.PodPort == 0 })
	minors, known := j.Mesh.MinorsOf(j.pods())
	needed, cutsIssuer := istio.TokenPolicies, j.cutsIssuer()
	if g.Shape == gateway.GatewayAPI {
		// An older Istio drops targetRefs, and applies the policy to every pod.
		needed = istio.PolicyTargetRefs
	}
	switch {
	case known && !minors.Within(needed.Set):
		j.Report(tokenRefused, j.atGateway(), "audience needs Istio %s or later, and this gateway runs Istio %s", needed.First(), minors.First())
	case cutsIssuer == match.Yes:
		j.Report(tokenRefused, j.atGateway(), issuerCut+"; upgrade istiod to a later %[1]s release, or leave out audience", istio.IssuerCutAtFirstSlash.Minor, istio.IssuerCutAtFirstSlash.Patch)
	case len(g.Selector) == 0:
		j.Report(tokenRefused, j.atGateway(), "the Service has no selector, so a policy cannot pick its pods")
	case len(ports) == 0:
		j.Report(tokenRefused, j.atGateway(), "audience needs the ports that the load balancer uses, and no Ingress or HTTPRoute shows them; set ports")
	case unresolved >= 0:
		j.Report(tokenRefused, j.atGateway(), "the targetPort of %s is a name that no pod in the input defines; use the number", ports[unresolved])
	default:
		if cutsIssuer == match.Unknown {
			j.Report(tokenInDoubt, j.atGateway(), issuerCut+"; make sure that istiod is not that release", istio.IssuerCutAtFirstSlash.Minor, istio.IssuerCutAtFirstSlash.Patch)
		}
		return true
	}
	return false
}

const issuerCut = "on Istio %s.%d the policy for audience denies every request, since that release cannot match an issuer that is a URL"

// cutsIssuer tells whether istiod is the release that cannot match IAP's issuer. It is Unknown where a version has that minor and no patch number.
func (j *job) cutsIssuer() match.Answer {
	faulty := istio.IssuerCutAtFirstSlash.Release
	if minors, known := j.Mesh.MinorsOf(j.pods()); !known || !minors.Has(faulty.Minor) {
		return match.No
	}
	first, last := istio.Ends(j.Mesh.Version())
	versions := []string{first, last}
	for _, in := range j.Mesh.Installs() {
		versions = append(versions, in.Version)
	}
	answer := match.No
	if len(j.Mesh.Installs()) == 0 && istio.MinorIn(first) != faulty.Minor {
		answer = match.Unknown // a range passes through the minor, or only the proxy shows it
	}
	for _, version := range versions {
		if release, err := istio.ParseRelease(version); err == nil && release == faulty {
			if strings.HasSuffix(version, fmt.Sprintf("%s.%d", faulty.Minor, faulty.Patch)) {
				return match.Yes
			}
			answer = match.Unknown
		}
	}
	return answer
}

// attachment aims a policy at the gateway's pods. istiod can be told to ignore selectors for a Gateway's pods.
func (j *job) attachment() node.Pair {
	if j.gateway.Shape != gateway.GatewayAPI {
		return node.Entry("selector", node.Map(node.Entry("matchLabels", node.StringMap(j.gateway.Selector))))
	}
	return node.Entry("targetRefs", node.List(mesh.KubernetesGateway.Reference(j.gateway.Resource.Name())))
}

func (j *job) authentication() *node.Node {
	return node.Map(j.attachment(), node.Entry("jwtRules", node.List(node.Map(
		node.Entry("issuer", node.String(iapIssuer)),
		node.Entry("jwksUri", node.String(iapKeys)),
		node.Entry("audiences", node.Strings(j.config.Audience...)),
		node.Entry("fromHeaders", node.List(node.Map(node.Entry("name", node.String(iapHeader))))),
		// Istio would strip the header, which applications behind the gateway may verify again.
		node.Entry("forwardOriginalToken", node.Bool(true)),
	))))
}

// authorization denies rather than allows: a first ALLOW policy would shut every other port, and a
// further one would admit what the others refuse. The audience is tested again because another
// RequestAuthentication may accept IAP tokens for any backend. Without ports, it holds for all.
func (j *job) authorization(ports []gateway.Port) *node.Node {
	podPorts := lists.Unique(lists.Map(ports, func(p gateway.Port) string { return strconv.Itoa(p.PodPort) }))
	one := func(key, field string, values ...string) *node.Node {
		if len(values) == 0 {
			return nil
		}
		return node.List(node.Map(node.Entry(key, node.Map(node.Entry(field, node.Strings(values...))))))
	}
	return node.Map(j.attachment(), node.Entry("action", node.String("DENY")), node.Entry("rules", node.List(
		node.Map(
			node.Entry("from", one("source", "notRequestPrincipals", iapPrincipal)),
			node.Entry("to", one("operation", "ports", podPorts...)),
		),
		node.Map(
			node.Entry("to", one("operation", "ports", podPorts...)),
			node.Entry("when", node.List(node.Map(
				node.Entry("key", node.String(string(policy.Audiences))), node.Entry("notValues", node.Strings(j.config.Audience...)),
			))),
		),
	)))
}
