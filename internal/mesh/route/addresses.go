package route

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Addresses is where the gateway serves something.
type Addresses struct {
	Scopes []Scope
	// Via names the Gateway resources that the routes are attached to, as far as they are known. It may repeat one.
	Via []Parent
}

// ParseAddresses reads each text as a scope.
func ParseAddresses(texts []string, via []Parent) (Addresses, error) {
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

// UnexposedError says why the ingress gateway does not serve something. Other errors mean that it is not known.
type UnexposedError string

func (u UnexposedError) Error() string { return string(u) }

// routeScopes collects what the match conditions of some routes take in.
type routeScopes struct {
	Addresses
	// partial holds, for each condition that takes in less than a scope, the smallest scope around it.
	partial []Scope
}

// condition is one match condition, apart from its hosts.
type condition struct {
	path string
	// whole is true if it takes in everything at and below the path.
	whole bool
}

func (r *routeScopes) add(hosts []string, c condition) error {
	for _, host := range hosts {
		scope, err := NewScope(host, c.path)
		switch {
		case err != nil:
			return err
		case c.whole:
			r.Scopes = append(r.Scopes, scope)
		default:
			r.partial = append(r.partial, scope)
		}
	}
	return nil
}

// AddressesOf returns where the ingress gateway serves some routes of a VirtualService or HTTPRoute.
// It fails if hosts and path prefixes cannot express that.
func AddressesOf(r *manifest.Resource, routes []*node.Node) (Addresses, error) {
	var all routeScopes
	read, add, field := Read(r), all.addIstioMatch, "match"
	if r.Kind() == HTTPRoute {
		add, field = all.addGatewayAPIMatch, "matches"
	}
	for _, route := range routes {
		matches := node.Items(route, field)
		if len(matches) == 0 {
			matches = []*node.Node{nil}
		}
		for _, match := range matches {
			if err := add(read, match); err != nil {
				return Addresses{}, err
			}
		}
	}
	for _, scope := range all.partial {
		if !scope.Within(all.Scopes...) {
			return Addresses{}, fmt.Errorf("a route for %s matches on more than a host and a path prefix", scope)
		}
	}
	if all.Scopes = Simplify(all.Scopes); len(all.Scopes) == 0 {
		return Addresses{}, UnexposedError("it has no HTTP route for a public host on an ingress gateway")
	}
	return all.Addresses, nil
}

func (r *routeScopes) addIstioMatch(service *Route, match *node.Node) error {
	if service.IsDelegate() {
		return errors.New("it is a delegate, whose hosts are those of its parents")
	}
	picked := istioParents(match, service.Namespace())
	gateways := slices.DeleteFunc(service.Gateways(), func(p Parent) bool {
		return isLocalGateway(p.Name) || len(picked) > 0 && !slices.ContainsFunc(picked, p.sameGateway)
	})
	if len(gateways) == 0 {
		return nil
	}
	r.Via = append(r.Via, gateways...)
	authority := node.Get(match, "authority")
	c := istioCondition(match)
	admits, err := stringMatch(authority)
	if err != nil {
		return fmt.Errorf("the regex for an authority is not valid: %w", err)
	}
	hosts := slices.DeleteFunc(slices.Clone(service.Hosts), func(host string) bool {
		if authority != nil && strings.HasPrefix(host, "*") {
			c.whole = false
			return false
		}
		return strings.HasSuffix(host, "."+clusterDomain) || strings.HasSuffix(host, ".svc") || !admits(host)
	})
	return r.add(hosts, c)
}

// maxRegexBytes is Istio's own limit for a regex in a route.
const maxRegexBytes = 1024

// stringMatch returns the test that one of Istio's StringMatches makes. Without one, every text passes.
func stringMatch(matcher *node.Node) (func(string) bool, error) {
	if exact := node.Text(matcher, "exact"); exact != "" {
		return func(text string) bool { return text == exact }, nil
	}
	pattern := node.Text(matcher, "regex")
	if pattern == "" {
		return func(text string) bool { return strings.HasPrefix(text, node.Text(matcher, "prefix")) }, nil
	}
	if len(pattern) > maxRegexBytes {
		return nil, fmt.Errorf("it is longer than Istio's limit of %d bytes", maxRegexBytes)
	}
	compiled, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

func istioCondition(match *node.Node) condition {
	uri := node.Get(match, "uri")
	c := condition{path: node.Text(uri, "prefix"), whole: true}
	if exact := node.Text(uri, "exact"); exact != "" {
		c = condition{path: exact}
	} else if pattern := node.Text(uri, "regex"); pattern != "" {
		c = regexCondition(pattern)
	}
	c.whole = c.whole && hasOnly(match, "name", "uri", "authority", "gateways", "statPrefix")
	return c
}

var anyPath = lazy.NewRegexp(`^\^?/?\.\*\$?$`)

// regexCondition keeps the whole segments that every match of the pattern starts with.
func regexCondition(pattern string) condition {
	if anyPath.MatchString(pattern) {
		return condition{whole: true}
	}
	if len(pattern) > maxRegexBytes {
		return condition{}
	}
	compiled, err := regexp.Compile(strings.TrimPrefix(pattern, "^"))
	if err != nil {
		return condition{}
	}
	prefix, _ := compiled.LiteralPrefix()
	return condition{path: prefix[:strings.LastIndex(prefix, "/")+1]}
}

func hasOnly(match *node.Node, keys ...string) bool {
	for key, value := range node.Fields(match) {
		if !slices.Contains(keys, key) && !node.IsNull(value) {
			return false
		}
	}
	return true
}

func (r *routeScopes) addGatewayAPIMatch(route *Route, match *node.Node) error {
	gateways, hosts := route.Gateways(), route.Hosts
	r.Via = append(r.Via, gateways...)
	switch {
	case len(gateways) == 0:
		return nil
	case len(hosts) == 0:
		return errors.New("it has no hostnames")
	}
	kind := cmp.Or(node.Text(match, "path", "type"), "PathPrefix")
	c := condition{path: node.Text(match, "path", "value"), whole: kind == "PathPrefix"}
	if kind == "RegularExpression" {
		c = regexCondition(c.path)
	}
	c.whole = c.whole && hasOnly(match, "path")
	return r.add(hosts, c)
}
