package routing

import (
	"errors"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
)

var hostsUnknown = fn.SharedRules.Add(fn.Rule{
	Code: "filter-hosts-unknown", Severity: fn.Error,
	Summary: "The input does not tell under which hosts and paths the gateway serves a target.",
	Effect:  "A filter for guessed hosts would match nothing, and nothing would report that.",
	Advice: "List them in `hosts`. For a service you can instead add the ConfigMaps `inferenceservice-config`, " +
		"`config-domain` and `config-network` to the input or to `--live`.",
})

var targetUnexposed = fn.SharedRules.Add(fn.Rule{
	Code: "filter-target-unexposed", Severity: fn.Warning,
	Summary: "One of the targets is not served by Istio's ingress gateway, and was left out.",
	Effect:  "Its responses stay as they are.",
	Advice:  "Narrow `targets`. If it is served under a host that the input does not show, give it a config with `hosts`.",
})

// Addresses is where the gateway serves something.
type Addresses struct {
	Scopes []edge.Scope
	// Via names the Gateway resources that the routes are attached to, as far as they are known.
	Via []edge.Binding
}

func newAddresses(texts []string, via []edge.Binding) (Addresses, error) {
	addresses := Addresses{Via: via}
	for _, text := range texts {
		scope, err := edge.ParseScope(text)
		if err != nil {
			return Addresses{}, err
		}
		addresses.Scopes = append(addresses.Scopes, scope)
	}
	return addresses, nil
}

func (a *Addresses) bind(bindings ...edge.Binding) {
	for _, binding := range bindings {
		if !slices.Contains(a.Via, binding) {
			a.Via = append(a.Via, binding)
		}
	}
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
	case !edge.IsNamespace(r.Namespace()):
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
		if _, err := edge.ParseScope(host); err != nil {
			return fn.Invalid(fmt.Sprintf("hosts[%d]", i), "%v", err)
		}
	}
	if err := edge.ValidatePath(pathPrefix); err != nil {
		return fn.Invalid("pathPrefix", "%v", err)
	}
	return nil
}

// Resolve returns the addresses for a gateway filter: the valid hosts if there are any, or else those of
// the matches, or else the whole gateway; each narrowed by pathPrefix. It reports what it cannot work out.
func Resolve(pass *fn.Pass, matches []*Match, hosts []string, pathPrefix string) (Addresses, bool) {
	all, _ := newAddresses(hosts, nil)
	switch {
	case len(hosts) > 0:
	case len(matches) == 0:
		all.Scopes = []edge.Scope{{Host: edge.AnyHost}}
	default:
		all = derive(pass, matches)
	}
	for i, scope := range all.Scopes {
		all.Scopes[i] = scope.Below(pathPrefix)
	}
	all.Scopes = edge.Simplify(all.Scopes)
	return all, !pass.Failed()
}

func derive(pass *fn.Pass, matches []*Match) Addresses {
	type skip struct {
		resource *manifest.Resource
		reason   unexposed
	}
	var all Addresses
	var skipped []skip
	settings := newSettings(pass)
	for _, match := range matches {
		addresses, err := settings.addressesOf(match)
		if reason, ok := errors.AsType[unexposed](err); ok {
			skipped = append(skipped, skip{match.Resource, reason})
		} else if err != nil {
			pass.Report(hostsUnknown, fn.At(match.Resource, nil), "cannot work out its hosts: %v; list them in hosts, or complete the input", err)
		}
		all.Scopes = append(all.Scopes, addresses.Scopes...)
		all.bind(addresses.Via...)
	}
	for _, s := range skipped {
		if len(skipped) < len(matches) {
			pass.Report(targetUnexposed, fn.At(s.resource, nil), "left out, since the ingress gateway does not serve it: %v", s.reason)
		} else {
			pass.Report(hostsUnknown, fn.At(s.resource, nil), "the ingress gateway is not known to serve it: %v; if it does, set hosts", s.reason)
		}
	}
	return all
}
