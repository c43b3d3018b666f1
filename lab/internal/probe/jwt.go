package probe

import (
	"maps"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

func providersOf(filter *jwt.JwtAuthentication) []*jwt.JwtProvider {
	return lists.Map(slices.Sorted(maps.Keys(filter.GetProviders())), func(name string) *jwt.JwtProvider {
		return filter.GetProviders()[name]
	})
}

// placesOf lists where a provider looks for its token, as values of tokenPlace.
func placesOf(p *jwt.JwtProvider) []string {
	var places []string
	for _, h := range p.GetFromHeaders() {
		place := strings.ToLower(h.GetName()) + " " + h.GetValuePrefix()
		if place == "authorization Bearer " {
			place = ""
		}
		places = append(places, place)
	}
	for _, name := range p.GetFromParams() {
		places = append(places, "?"+name)
	}
	for _, name := range p.GetFromCookies() {
		places = append(places, "cookie "+name+"=")
	}
	if places == nil {
		return []string{"", "?access_token"}
	}
	return places
}

// accepts holds for a request whose token the provider verifies.
func accepts(p *jwt.JwtProvider) *condition {
	issuer, audience := always, always
	if p.GetIssuer() != "" {
		issuer = is(claim("iss"), p.GetIssuer())
	}
	if len(p.GetAudiences()) > 0 {
		audience = anyOf(lists.Map(p.GetAudiences(), func(name string) *condition {
			c := is(claim("aud"), name)
			c.test.holds = func(value string) bool {
				items, _ := itemsOf(value)
				return slices.Contains(items, name)
			}
			return c
		})...)
	}
	place := anyOf(lists.Map(placesOf(p), func(place string) *condition { return is(tokenPlace, place) })...)
	return all(is(token, valid), issuer, audience, place)
}

// passes holds for a request that the JWT filter of a name is sure to let by. A route's own requirement takes the place of the filter's rules.
func (t *table) passes(name string, filter *jwt.JwtAuthentication) *condition {
	var overridden, passing []*condition
	for _, own := range t.configsFor(name) {
		if met := meetsOwn(filter, own.config); met != nil {
			overridden, passing = append(overridden, own.taken), append(passing, all(own.taken, met))
		}
	}
	return anyOf(append(passing, all(not(anyOf(overridden...)), meetsRules(filter)))...)
}

// meetsOwn holds for a request that meets a per-route config. It is nil without one.
func meetsOwn(filter *jwt.JwtAuthentication, perRoute *anypb.Any) *condition {
	if perRoute == nil {
		return nil
	}
	config, _ := proxyconfig.Unpack(perRoute) // Envoy says what is wrong with it.
	switch typed := config.(type) {
	case *route.FilterConfig:
		if typed.GetDisabled() {
			return always
		}
		return meetsOwn(filter, typed.GetConfig())
	case *jwt.PerRouteConfig:
		return meets(filter, filter.GetRequirementMap()[typed.GetRequirementName()])
	}
	return nil
}

func meetsRules(filter *jwt.JwtAuthentication) *condition {
	passing := always
	for _, rule := range slices.Backward(filter.GetRules()) {
		requirement := rule.GetRequires()
		if name := rule.GetRequirementName(); name != "" {
			requirement = filter.GetRequirementMap()[name]
		}
		applies := reader{verified: never}.routeMatch(rule.GetMatch())
		passing = anyOf(all(applies, meets(filter, requirement)), all(not(applies), passing))
	}
	return passing
}

func meets(filter *jwt.JwtAuthentication, requirement *jwt.JwtRequirement) *condition {
	read := func(part *jwt.JwtRequirement) *condition { return meets(filter, part) }
	switch kind := requirement.GetRequiresType().(type) {
	case *jwt.JwtRequirement_ProviderName:
		return accepts(filter.GetProviders()[kind.ProviderName])
	case *jwt.JwtRequirement_ProviderAndAudiences:
		provider := filter.GetProviders()[kind.ProviderAndAudiences.GetProviderName()]
		return accepts(&jwt.JwtProvider{
			Issuer: provider.GetIssuer(), Audiences: kind.ProviderAndAudiences.GetAudiences(),
			FromHeaders: provider.GetFromHeaders(), FromParams: provider.GetFromParams(), FromCookies: provider.GetFromCookies(),
		})
	case *jwt.JwtRequirement_RequiresAny:
		return anyOf(lists.Map(kind.RequiresAny.GetRequirements(), read)...)
	case *jwt.JwtRequirement_RequiresAll:
		return all(lists.Map(kind.RequiresAll.GetRequirements(), read)...)
	case *jwt.JwtRequirement_AllowMissing:
		readsBearer := slices.ContainsFunc(providersOf(filter), func(p *jwt.JwtProvider) bool { return slices.Contains(placesOf(p), "") })
		return all(is(token, ""), not(all(truth(readsBearer), textTest(authorization, byPrefix, "Bearer ", false).condition())))
	}
	return always
}

// tokenVariants are the ways in which a valid token of the provider can be a little wrong, or be elsewhere.
func tokenVariants(p *jwt.JwtProvider, others []*jwt.JwtProvider) []request {
	variants := []request{
		{}, {token: ""}, {token: forged}, {token: expired}, {claim("iss"): "https://" + anyWord + ".example"},
		{claim("aud"): ""}, {claim("aud"): anyWord},
	}
	for _, other := range others {
		for _, place := range placesOf(other) {
			variants = append(variants, request{tokenPlace: place}, request{tokenPlace: place, token: forged})
		}
		for _, audience := range other.GetAudiences() {
			variants = append(variants, request{claim("aud"): audience})
		}
	}
	for _, copied := range p.GetClaimToHeaders() {
		if name := copied.GetClaimName(); name != "iss" && name != "aud" {
			variants = append(variants, request{claim(strings.Split(name, ".")...): "claim-" + name})
		}
	}
	return variants
}
