package routing

import (
	"errors"
	"fmt"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var hostsUnknown = fn.SharedRules.Add(fn.Rule{
	Code: "filter-hosts-unknown", Severity: fn.Error,
	Summary: "No filter was generated, because a target's hosts are unknown.",
	Effect:  "A filter for guessed hosts would match nothing, and nothing would report that.",
	Advice: "List them in `hosts`. For a service you can instead add the ConfigMaps `inferenceservice-config`, " +
		"`config-domain` and `config-network` to the input or to `--live`.",
})

var targetUnexposed = fn.SharedRules.Add(fn.Rule{
	Code: "filter-target-unexposed", Severity: fn.Warning,
	Summary: "A target was left out, as Istio's ingress gateway does not serve it.",
	Effect:  "Its responses stay as they are.",
	Advice:  "Narrow `targets`. If it is served under a host that the input does not show, give it a config with `hosts`.",
})

// Addresses is where the gateway serves something.
type Addresses struct {
	Scopes []Scope
	// Via names the Gateway resources that the routes are attached to, as far as they are known. It may repeat one.
	Via []Binding
}

func newAddresses(texts []string, via []Binding) (Addresses, error) {
	addresses := Addresses{Via: via}
	for _, text := range texts {
		scope, err := ParseScope(text)
		if err != nil {
			return Addresses{}, err
		}
		addresses.Scopes = append(addresses.Scopes, scope)
	}
	return addresses, nil
}

// unexposed says why the ingress gateway does not serve something. Other errors mean that it is not known.
type unexposed string

func (u unexposed) Error() string { return string(u) }

func (s *settings) addressesOf(match *Match) (Addresses, error) {
	r := match.Resource
	switch {
	case IsRoute(r) && match.RouteNames != nil:
		return Addresses{}, errors.New("the gateway filter goes by host and path, not by route name")
	case IsRoute(r):
		return RouteAddresses(r, Routes(r))
	case r.Namespace() == "":
		return Addresses{}, errors.New("it names no namespace (give one with -n)")
	case !fn.IsDNSLabel(r.Namespace()):
		return Addresses{}, unexposed(fmt.Sprintf("%q cannot be a namespace", r.Namespace()))
	case r.Kind() == KnativeService:
		return s.knativeAddresses(r)
	default:
		return s.kserveAddresses(r)
	}
}

// ValidateScope checks a config's hosts and pathPrefix fields.
func ValidateScope(hosts []string, pathPrefix string) error {
	for i, host := range hosts {
		if _, err := ParseScope(host); err != nil {
			return fn.Invalid(fmt.Sprintf("hosts[%d]", i), "%v", err)
		}
	}
	if err := ValidatePath(pathPrefix); err != nil {
		return fn.Invalid("pathPrefix", "%v", err)
	}
	return nil
}

// Aim is what a config says about the scope of its gateway filter.
type Aim struct {
	Matches    []*Match
	Hosts      []string
	PathPrefix string
	// MayMiss makes it a warning, not an error, if the gateway serves none of the matches.
	MayMiss bool
}

// Resolve returns the valid hosts if there are any, or else the addresses of the matches, or else the whole
// gateway; each narrowed by the path prefix. It reports what it cannot work out.
func (a Aim) Resolve(pass *fn.Pass) Addresses {
	var all Addresses
	switch {
	case len(a.Hosts) > 0:
		all, _ = newAddresses(a.Hosts, nil)
		all.Scopes = below(all.Scopes, a.PathPrefix)
	case len(a.Matches) == 0:
		all.Scopes = below([]Scope{{Host: AnyHost}}, a.PathPrefix)
	default:
		all = a.derive(pass)
	}
	all.Scopes = Simplify(all.Scopes)
	return all
}

func below(scopes []Scope, path string) []Scope {
	for i, scope := range scopes {
		scopes[i] = scope.Below(path)
	}
	return scopes
}

// narrowed takes the prefix as a path of the request for a route. For a service it is a path of the
// service, which may be served below several others.
func (a Aim) narrowed(s *settings, match *Match) (Addresses, error) {
	addresses, err := s.addressesOf(match)
	if err != nil || !IsRoute(match.Resource) {
		addresses.Scopes = below(addresses.Scopes, a.PathPrefix)
		return addresses, err
	}
	var common []Scope
	for _, scope := range addresses.Scopes {
		if prefix := (Scope{Host: scope.Host}).Below(a.PathPrefix); prefix.Within(scope) {
			common = append(common, prefix)
		} else if scope.Within(prefix) {
			common = append(common, scope)
		}
	}
	if len(common) == 0 {
		return Addresses{}, unexposed("it has no route at or below " + a.PathPrefix)
	}
	return Addresses{common, addresses.Via}, nil
}

func (a Aim) derive(pass *fn.Pass) Addresses {
	type skip struct {
		resource *manifest.Resource
		reason   unexposed
	}
	var all Addresses
	var skipped []skip
	settings := newSettings(pass)
	for _, match := range a.Matches {
		addresses, err := a.narrowed(settings, match)
		if reason, ok := errors.AsType[unexposed](err); ok {
			skipped = append(skipped, skip{match.Resource, reason})
		} else if err != nil {
			pass.Report(hostsUnknown, fn.At(match.Resource, nil), "cannot work out its hosts: %v; list them in hosts, or complete the input", err)
		}
		all.Scopes, all.Via = append(all.Scopes, addresses.Scopes...), append(all.Via, addresses.Via...)
	}
	for _, s := range skipped {
		if a.MayMiss || len(skipped) < len(a.Matches) {
			pass.Report(targetUnexposed, fn.At(s.resource, nil), "left out, since the ingress gateway does not serve it: %v", s.reason)
		} else {
			pass.Report(hostsUnknown, fn.At(s.resource, nil), "the ingress gateway is not known to serve it: %v; if it does, set hosts", s.reason)
		}
	}
	return all
}

// Binding names a Gateway resource that routes are attached to.
type Binding struct {
	// GatewayAPI tells a gateway.networking.k8s.io Gateway from one of Istio's own.
	GatewayAPI      bool
	Namespace, Name string
}
