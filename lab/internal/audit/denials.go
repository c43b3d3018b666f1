package audit

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// judgeDenial looks at a route that no request can pass. Most such routes are meant to be shut.
func (a *audit) judgeDenial(_ context.Context, e exchange) error {
	switch {
	case !e.Refused || !e.isDenied():
		return nil
	case e.Route == nil:
		a.judgeTCPDenial(e)
		return nil
	}
	return a.judgeIssuers(e)
}

var (
	matchedRule = regexp.MustCompile(`(` + proxyconfig.PolicyMark.String() + `)-rule\[(\d+)\]`)
	// httpOnly matches what istiod leaves out of a DENY rule on a TCP port, so that the rest of the rule matches more.
	httpOnly = regexp.MustCompile(`(?i)"(not)?(hosts|methods|paths|requestPrincipals)":|"request\.`)
)

func (a *audit) judgeTCPDenial(e exchange) {
	found := matchedRule.FindStringSubmatch(e.answer.Reason)
	if found == nil || a.byMark[proxyconfig.Mark(found[1])] == nil {
		return
	}
	r := a.byMark[proxyconfig.Mark(found[1])]
	index, _ := strconv.Atoi(found[2]) // it is all digits
	rules := node.Items(r.Root(), "spec", "rules")
	if index < len(rules) && httpOnly.MatchString(node.JSON(rules[index])) && !a.isKnown("TCP", found[0]) {
		a.report(finding.RequestAlwaysDenied, fn.At(r, rules[index]),
			"this rule is for HTTP, but it denies every TCP or TLS connection such as %s; give it the ports of the HTTP traffic", e)
	}
}

// judgeIssuers finds a route that a policy opens only to tokens which no RequestAuthentication accepts.
func (a *audit) judgeIssuers(e exchange) error {
	p := e.session.Proxy
	if a.isKnown("issuers", p.Name) {
		return nil
	}
	shutByIssuer := func(config *proxyconfig.Config) (bool, error) {
		return countRefused(p, config) > countRefused(p, trustingAnyIssuer(config)), nil
	}
	if shut, _ := shutByIssuer(e.session.Config); !shut {
		return nil
	}
	cause, err := e.search().Any(shutByIssuer)
	const message = "on %s, some routes are open only to tokens that no RequestAuthentication there accepts, so each request for them is denied"
	if jwtFilter(e.Chain) == nil {
		a.reportAbsence(finding.RequestAlwaysDenied, cause.Place, nil, message, p.Name)
	} else {
		a.report(finding.Unless(a.mesh.IsPartial(), finding.RequestAlwaysDenied), cause.Place, message, p.Name)
	}
	return err
}

func countRefused(p *proxyconfig.Proxy, config *proxyconfig.Config) int {
	return len(slices.DeleteFunc(probe.Admitted(p, config), func(each probe.Probe) bool { return !each.Refused }))
}

// trustingAnyIssuer gives each chain one JWT filter that takes any issuer and audience. It is only reasoned about, and never run.
func trustingAnyIssuer(config *proxyconfig.Config) *proxyconfig.Config {
	open := proxyconfig.Pack(&jwt.JwtAuthentication{Providers: map[string]*jwt.JwtProvider{"any": {}}})
	trusting := *config
	trusting.Listeners = (&proxyconfig.Config{Listeners: config.Listeners}).Clone().Listeners
	for _, l := range trusting.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			manager := proxyconfig.Manager(chain)
			if manager == nil {
				continue
			}
			others := slices.DeleteFunc(manager.GetHttpFilters(), isJWT)
			manager.HttpFilters = slices.Insert(others, 0, &hcm.HttpFilter{Name: "jwt", ConfigType: &hcm.HttpFilter_TypedConfig{TypedConfig: open}})
			for _, filter := range chain.GetFilters() {
				if proxyconfig.Holds(filter.GetTypedConfig(), manager) {
					filter.ConfigType = &listener.Filter_TypedConfig{TypedConfig: proxyconfig.Pack(manager)}
				}
			}
		}
	}
	return &trusting
}

func isJWT(filter *hcm.HttpFilter) bool {
	return proxyconfig.Holds(filter.GetTypedConfig(), &jwt.JwtAuthentication{})
}

func jwtFilter(chain *listener.FilterChain) *jwt.JwtAuthentication {
	filters := proxyconfig.Manager(chain).GetHttpFilters()
	i := slices.IndexFunc(filters, isJWT)
	if i < 0 {
		return nil
	}
	config, _ := proxyconfig.Unpack(filters[i].GetTypedConfig()) // Envoy has accepted it
	filter, _ := config.(*jwt.JwtAuthentication)
	return filter
}

// fieldName matches what a script may read of a token.
var fieldName = regexp.MustCompile(`[."']([A-Za-z_]\w*)`)

// withToken returns the request with a valid token, for a chain in which a script may read one. The token has each claim that the script names.
func withToken(p probe.Probe) (suite.Request, bool) {
	request := p.Case.Request
	var scripts []byte
	for _, filter := range p.Chain.GetFilters() {
		if config := filter.GetTypedConfig().GetValue(); bytes.Contains(config, []byte("dynamicMetadata")) {
			scripts = config
		}
	}
	if scripts == nil || len(request.Tokens()) > 0 {
		return request, false
	}
	providers := jwtFilter(p.Chain).GetProviders()
	if len(providers) == 0 {
		return request, false
	}
	provider, claims := providers[slices.Min(slices.Collect(maps.Keys(providers)))], node.Map()
	for _, found := range fieldName.FindAllSubmatch(scripts, -1) {
		if name := string(found[1]); !slices.Contains([]string{"exp", "nbf", "iat"}, name) {
			node.Set(claims, name, node.String("lab"))
		}
	}
	node.Set(claims, "iss", node.String(provider.GetIssuer()))
	node.Set(claims, "aud", node.Strings(provider.GetAudiences()...))
	request.JWT = &suite.JWT{Claims: claims}
	return request, true
}

// judgeClaims takes only a failed look-up, since the token's claims may not have the types that the script expects.
func (a *audit) judgeClaims(ctx context.Context, e exchange) error {
	for _, message := range e.answer.LuaErrors {
		if strings.Contains(message, "attempt to index") {
			return a.reportScript(ctx, e, message, true)
		}
	}
	return nil
}
