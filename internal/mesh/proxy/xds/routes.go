package xds

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// routesOf returns an object for each route that the resource gives a virtual host.
func routesOf(b route.Binding, host object) []object {
	if b.Resource.Kind() != route.VirtualService {
		return rulesOf(b, host)
	}
	var objects []object
	name := b.Resource.Name()
	host = host.mistakenFor(routeName, fmt.Sprintf("that is the name of %s, and routes take theirs from its http[].name", b.Resource), name)
	for _, rule := range route.Rules(b.Resource) {
		o, own, conditions := host.with(routeAction, route.ActionOf(rule)), node.Text(rule, "name"), node.Items(rule, "match")
		if node.Get(rule, "delegate") != nil {
			objects = append(objects, host.unknown(routeAction).admitting(routeName, func(name string) bool { return strings.HasPrefix(name, own) }))
			continue
		}
		if len(conditions) == 0 {
			// istiod drops the routes after one that takes every request.
			return append(objects, o.with(routeName, own))
		}
		for _, condition := range conditions {
			if suffix := node.Text(condition, "name"); suffix != "" {
				why := fmt.Sprintf("istiod appends the name of the route's match; write %q", own+"."+suffix)
				objects = append(objects, o.with(routeName, own+"."+suffix).mistakenFor(routeName, why, own, suffix))
			} else {
				objects = append(objects, o.with(routeName, own))
			}
		}
	}
	return objects
}

func rulesOf(b route.Binding, host object) []object {
	var objects []object
	for i, rule := range route.Rules(b.Resource) {
		o := host.with(routeAction, "ROUTE").also(routeAction, "DIRECT_RESPONSE")
		if slices.ContainsFunc(node.Items(rule, "filters"), func(f *node.Node) bool { return node.Text(f, "type") == "RequestRedirect" }) {
			o = host.with(routeAction, "REDIRECT")
		}
		suffix := fmt.Sprintf(".%s.%d", b.Resource.Name(), i)
		numbered, numberedOn := b.Resource.Namespace()+suffix, istio.HTTPRoutesNamed.Set
		named := func(name string, others ...string) object {
			return o.with(routeName, name).mistakenFor(routeName, fmt.Sprintf("istiod names that route of %s %q", b.Resource, name), others...)
		}
		own := node.Text(rule, "name")
		if own != "" {
			numberedOn &^= istio.HTTPRouteRuleNames.Set
			objects = append(objects, named(own, b.Resource.Name(), numbered).on(istio.HTTPRouteRuleNames.Set))
		}
		byNumber := named(numbered, b.Resource.Name(), own)
		if b.Resource.Namespace() == "" {
			byNumber = o.admitting(routeName, func(name string) bool { return strings.HasSuffix(name, suffix) })
		}
		objects = append(objects, byNumber.on(numberedOn), o.on(^istio.HTTPRoutesNamed.Set))
	}
	if len(objects) == 0 {
		return []object{host.unknown(routeName, routeAction)}
	}
	return objects
}
