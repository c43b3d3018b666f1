package envoyfilter

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Scope is the proxies and routes that meet every one of some conditions. It compares two patches
// where the input need not hold the workloads; Set.PatchesOf is for a workload that it does hold.
type Scope struct {
	// Conditions is never changed in place. A key is a path with spaces between its parts, which for a match starts with "match".
	// Two conditions with one key and different values exclude each other.
	Conditions match.Labels
	Minors     istio.Set
}

// Keys of conditions.
const (
	namespaceKey    = "namespace"
	RouteActionKey  = "match routeConfiguration vhost route action"
	RouteNameKey    = "match routeConfiguration vhost route name"
	ProxyVersionKey = "match proxy proxyVersion"
)

// Overlapping gives the key for a condition that does not exclude another value of its field.
func Overlapping(key, value string) string { return key + "=" + value }

// With returns the scope with further conditions.
func (s Scope) With(conditions match.Labels) Scope {
	all := make(match.Labels, len(s.Conditions)+len(conditions))
	maps.Copy(all, s.Conditions)
	maps.Copy(all, conditions)
	return Scope{all, s.Minors}
}

// ScopeOf gives the workloads that a resource attaches to.
func (s *Set) ScopeOf(a *policy.Attachment) Scope {
	conditions := match.Labels{}
	switch a.InRoot {
	case match.Unknown:
		conditions[Overlapping(namespaceKey, a.Namespace)] = a.Namespace
	case match.No:
		conditions[namespaceKey] = a.Namespace
	}
	for key, value := range a.Selector {
		conditions["label "+key] = value
	}
	if targets := fmt.Sprint(a.Targets); len(a.Targets) > 0 {
		conditions[Overlapping("targetRefs", targets)] = targets
	}
	return Scope{conditions, s.Minors}
}

// PatchesRoutes reports whether the patch applies to a route table, a virtual host or a route.
func (p *Patch) PatchesRoutes() bool { return levels[p.Message()] != 0 }

func (p *Patch) readScope() Scope {
	conditions, applyTo := match.Labels{}, p.ApplyTo()
	read := func(path string, at *node.Node) {
		key, value := "match "+strings.ReplaceAll(path, ".", " "), node.Text(at)
		switch {
		case value == "" || value == "ANY" && (path == "context" || key == RouteActionKey):
		case key == ProxyVersionKey || strings.HasSuffix(path, "domainName"):
			conditions[Overlapping(key, value)] = value
		case strings.HasSuffix(path, "portNumber"):
			conditions[Overlapping(key, value)] = value
			if class, known := p.portClass(value); known {
				conditions["matched port"] = class
			}
		default:
			conditions[key] = value
		}
	}
	read("context", p.Match("context"))
	read("proxy.proxyVersion", p.Match("proxy", "proxy_version"))
	for _, field := range istio.MatchFields {
		if strings.HasPrefix(field.Path, "routeConfiguration.") && field.ReadOn(applyTo, "MERGE") != 0 {
			read(field.Path, p.MatchAt(field.Path))
		}
	}
	for key, value := range node.Fields(p.Match("proxy", "metadata")) {
		conditions["match proxy metadata "+key] = node.Text(value)
	}
	s := p.Workloads.With(conditions)
	s.Minors &= p.ProxyVersion.Minors
	return s
}

// Meets reports whether something may be in both scopes.
func (s Scope) Meets(other Scope) bool {
	return s.Minors.Meets(other.Minors) && s.Conditions.Compatible(other.Conditions)
}

// Covers reports whether all that is in other is in s, whatever their minors.
func (s Scope) Covers(other Scope) bool { return other.Conditions.Includes(s.Conditions) }

// Equal reports whether both have the same conditions, whatever their minors.
func (s Scope) Equal(other Scope) bool { return maps.Equal(s.Conditions, other.Conditions) }

// And gives what is in both of two scopes that meet.
func (s Scope) And(other Scope) Scope {
	s.Minors &= other.Minors
	return s.With(other.Conditions)
}

// WorkloadsOnly leaves out what a patch's match adds.
func (s Scope) WorkloadsOnly() Scope {
	s.Conditions = maps.Clone(s.Conditions)
	maps.DeleteFunc(s.Conditions, func(key, _ string) bool { return strings.HasPrefix(key, "match") })
	return s
}

// MatchNode writes the scope as a patch's match. It fails if a field would need two values.
func (s Scope) MatchNode() (*node.Node, bool) {
	written := node.Map()
	for _, key := range s.Conditions.Keys() {
		text := s.Conditions[key]
		path := strings.Fields(strings.TrimSuffix(key, "="+text))
		if path[0] != "match" {
			continue
		}
		field, value := path[len(path)-1], node.String(text)
		if port, err := strconv.Atoi(text); err == nil && field == "portNumber" {
			value = node.Int(port)
		}
		parent, err := envoy.Ensure(written, path[1:len(path)-1]...)
		if err != nil || node.Get(parent, field) != nil {
			return nil, false
		}
		node.Set(parent, field, value)
	}
	return written, true
}
