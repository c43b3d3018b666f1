package route

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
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

// condition is what one match of a route takes in on ingress gateways.
type condition struct {
	via   []Parent
	hosts []string
	path  string
	// whole is true if it takes in everything at and below the path.
	whole bool
}

// AddressesOf returns where the ingress gateway serves some routes of a VirtualService or HTTPRoute.
// It fails if hosts and path prefixes cannot express that.
func AddressesOf(r *manifest.Resource, routes []*node.Node) (Addresses, error) {
	read, readMatch := Read(r), (*Route).readIstioMatch
	if r.Kind() == HTTPRoute {
		readMatch = (*Route).readGatewayAPIMatch
	}
	var all Addresses
	// partial holds, for each condition that takes in less than a scope, the smallest scope around it.
	var partial []Scope
	for _, match := range lists.FlatMap(routes, read.Matches) {
		c, err := readMatch(read, match)
		if err != nil {
			return Addresses{}, err
		}
		all.Via = append(all.Via, c.via...)
		for _, host := range c.hosts {
			switch scope, err := NewScope(host, c.path); {
			case err != nil:
				return Addresses{}, err
			case c.whole:
				all.Scopes = append(all.Scopes, scope)
			default:
				partial = append(partial, scope)
			}
		}
	}
	for _, scope := range partial {
		if !scope.Within(all.Scopes...) {
			return Addresses{}, fmt.Errorf("a route for %s matches on more than a host and a path prefix", scope)
		}
	}
	if all.Scopes = Simplify(all.Scopes); len(all.Scopes) == 0 {
		return Addresses{}, UnexposedError("it has no HTTP route for a public host on an ingress gateway")
	}
	return all, nil
}

func (r *Route) readIstioMatch(match *node.Node) (condition, error) {
	if r.IsDelegate() {
		return condition{}, errors.New("it is a delegate, whose hosts are those of its parents")
	}
	c, picked := conditionOf(match, "name", "uri", "authority", "gateways", "statPrefix"), istioParents(match, r.Namespace())
	c.via = slices.DeleteFunc(r.Gateways(), func(p Parent) bool {
		return isLocalGateway(p.Name) || len(picked) > 0 && !slices.ContainsFunc(picked, p.sameGateway)
	})
	if len(c.via) == 0 {
		return condition{}, nil
	}
	authority := node.Get(match, "authority")
	admits, err := stringMatch(authority)
	if err != nil {
		return condition{}, fmt.Errorf("the regex for an authority is not valid: %w", err)
	}
	for _, host := range r.Hosts {
		if authority != nil && strings.HasPrefix(host, "*") {
			c.hosts, c.whole = append(c.hosts, host), false
		} else if !strings.HasSuffix(host, "."+clusterDomain) && !strings.HasSuffix(host, ".svc") && admits(host) {
			c.hosts = append(c.hosts, host)
		}
	}
	return c, nil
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

// conditionOf reads the path of a match. plain lists the fields that ask for no more than a path and a host.
func conditionOf(match *node.Node, plain ...string) condition {
	path := pathOf(match)
	c := condition{path: path.Text, whole: !path.Exact}
	if path.Text == "" {
		c = regexCondition(path.regex)
	}
	for key, value := range node.Fields(match) {
		c.whole = c.whole && (slices.Contains(plain, key) || node.IsNull(value))
	}
	return c
}

var anyPath = lazy.NewRegexp(`^\^?/?\.\*\$?$`)

// regexCondition keeps the whole segments that every match of the pattern starts with.
func regexCondition(pattern string) condition {
	if anyPath().MatchString(pattern) {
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

func (r *Route) readGatewayAPIMatch(match *node.Node) (condition, error) {
	gateways := r.Gateways()
	switch {
	case len(gateways) == 0:
		return condition{}, nil
	case len(r.Hosts) == 0:
		return condition{}, errors.New("it has no hostnames")
	}
	c := conditionOf(match, "path")
	return condition{gateways, r.Hosts, c.path, c.whole}, nil
}
