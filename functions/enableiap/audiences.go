package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
)

var audienceMissing = rules.Add(fn.Rule{
	Code: "iap-audience-missing", Severity: fn.Error,
	Summary:  "Users of one backend service would log in at IAP and then get a 403.",
	Effect:   "Istio checks the token's audience on every port of the gateway, and each Service port behind a load balancer is a backend service with an audience of its own.",
	Advice:   "List the ID of every backend service in the `audience` of one config.",
	Symptoms: []string{`Audiences in Jwt are not allowed`},
})

var audienceInDoubt = audienceMissing.As(fn.Warning, "if no Ingress or route proves that the other backend service exists")

// iapBackends returns the port of each backend service with IAP, whose tokens have an audience of their own.
// Where no Ingress is at hand, it presumes one for each port that the annotation names. The default entry names all only if withDefault is set.
func (j *job) iapBackends(withDefault bool) (presumed, certain []gateway.Port) {
	bound, used := bindingOf(j.gateway).value, portsOf(j.gateway, j.front.ingresses)
	for _, port := range j.gateway.Ports {
		_, isNamed := bound.EntryFor(port)
		switch {
		case !j.front.viaIngress || !j.isMeantForIAP(bound.Resolve(port)):
		case slices.Contains(used, port):
			certain = append(certain, port)
		case len(used) == 0 && (isNamed || slices.Contains(j.ports, port) || withDefault && !port.IsStatus()):
			presumed = append(presumed, port)
		}
	}
	if j.hasIAPPolicy() {
		certain = append(certain, portsOf(j.gateway, j.front.routes)...)
	}
	return presumed, certain
}

// guardOtherBackends counts the backend services that send tokens, since the manifests do not hold their IDs.
func (j *job) guardOtherBackends(ports []gateway.Port, services []*job) {
	// Another RequestAuthentication can admit the tokens on other ports, but not past this config's policy.
	othersAccepted := slices.ContainsFunc(j.otherJWTRules(), func(rule policy.JWTRule) bool { return rule.Issuer == iapIssuer })
	counts := func(port gateway.Port) bool { return !othersAccepted || sharesPodPort(ports, port) }
	var names []string
	proven := 0
	for _, service := range services {
		presumed, certain := service.iapBackends(service != j)
		proven += len(lists.Filter(certain, counts))
		for _, port := range lists.Filter(append(presumed, certain...), counts) {
			names = append(names, service.gateway.Name+" port "+port.String())
		}
	}
	if len(names) <= len(j.config.Audience) {
		return
	}
	rule := audienceMissing
	if proven <= len(j.config.Audience) {
		rule = audienceInDoubt
	}
	j.Report(rule, j.atGateway(), "%d backend services have IAP (%s), but audience lists %d; add the ID of each that is in use",
		len(names), strings.Join(names, ", "), len(j.config.Audience))
}

// guardOtherAudiences looks for a policy, such as another config's, that admits other audiences on one of the ports.
// A request has to pass both.
func (j *job) guardOtherAudiences(ports []gateway.Port) {
	for _, r := range j.surviving(j.securityPolicies(mesh.AuthorizationPolicy), false) {
		for _, port := range ports {
			for _, rule := range denials(r, port) {
				admitted, found := rule.When.Find(policy.Audiences, true)
				theirs := slices.Sorted(slices.Values(admitted.Values))
				if found && len(rule.When) == 1 && len(rule.From) == 0 && !slices.Equal(theirs, slices.Sorted(slices.Values(j.config.Audience))) {
					j.Report(audienceMissing, fn.At(r, admitted.Item),
						"this admits other audiences on pod port %d, and each policy would deny the other's users; list them all in one config", port.PodPort)
				}
			}
		}
	}
}
