package routing

import (
	"errors"
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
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

func addressesOf(s *route.Serving, match *Match) (route.Addresses, error) {
	r := match.Resource
	switch {
	case route.IsRoute(r) && match.RouteNames != nil:
		return route.Addresses{}, errors.New("the gateway filter goes by host and path, not by route name")
	case route.IsRoute(r):
		return route.AddressesOf(r, route.Rules(r))
	case r.Namespace() == "":
		return route.Addresses{}, errors.New("it names no namespace (give one with -n)")
	case !fn.IsDNSLabel(r.Namespace()):
		return route.Addresses{}, route.UnexposedError(fmt.Sprintf("%q cannot be a namespace", r.Namespace()))
	default:
		return s.Addresses(r)
	}
}

// ValidateScope checks a config's hosts and pathPrefix fields.
func ValidateScope(hosts []string, pathPrefix string) error {
	for i, host := range hosts {
		if _, err := route.ParseScope(host); err != nil {
			return fn.Invalid(fmt.Sprintf("hosts[%d]", i), "%v", err)
		}
	}
	if err := route.ValidatePath(pathPrefix); err != nil {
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
func (a Aim) Resolve(pass *fn.Pass) route.Addresses {
	var all route.Addresses
	switch {
	case len(a.Hosts) > 0:
		all, _ = route.ParseAddresses(a.Hosts, nil)
		all.Scopes = below(all.Scopes, a.PathPrefix)
	case len(a.Matches) == 0:
		all.Scopes = below([]route.Scope{{Host: route.AnyHost}}, a.PathPrefix)
	default:
		all = a.derive(pass)
	}
	all.Scopes = route.Simplify(all.Scopes)
	return all
}

func below(scopes []route.Scope, path string) []route.Scope {
	return lists.Map(scopes, func(s route.Scope) route.Scope { return s.Below(path) })
}

// narrowed takes the prefix as a path of the request for a route. For a service it is a path of the
// service, which may be served below several others.
func (a Aim) narrowed(s *route.Serving, match *Match) (route.Addresses, error) {
	addresses, err := addressesOf(s, match)
	if err != nil || !route.IsRoute(match.Resource) {
		addresses.Scopes = below(addresses.Scopes, a.PathPrefix)
		return addresses, err
	}
	var common []route.Scope
	for _, scope := range addresses.Scopes {
		if prefix := (route.Scope{Host: scope.Host}).Below(a.PathPrefix); prefix.Within(scope) {
			common = append(common, prefix)
		} else if scope.Within(prefix) {
			common = append(common, scope)
		}
	}
	if len(common) == 0 {
		return route.Addresses{}, route.UnexposedError("it has no route at or below " + a.PathPrefix)
	}
	return route.Addresses{Scopes: common, Via: addresses.Via}, nil
}

func (a Aim) derive(pass *fn.Pass) route.Addresses {
	type skip struct {
		resource *manifest.Resource
		reason   route.UnexposedError
	}
	var all route.Addresses
	var skipped []skip
	settings := route.NewServing(pass.Mesh)
	for _, match := range a.Matches {
		addresses, err := a.narrowed(settings, match)
		if reason, ok := errors.AsType[route.UnexposedError](err); ok {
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
