package targetistio

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// condition is one thing that a proxy or a route must have. Two with one key and different values exclude each other.
type condition struct {
	// key is a path with spaces between its parts, which for a match starts with "match".
	key, value string
}

// scope is the proxies and routes that meet every one of some conditions.
type scope struct {
	// conditions is sorted.
	conditions []condition
	minors     istio.Set
}

const (
	namespaceKey = "namespace"
	actionKey    = "match routeConfiguration vhost route action"
	routeNameKey = "match routeConfiguration vhost route name"
	pinKey       = "match proxy proxyVersion"
)

// compatible is a condition that does not exclude another of its kind.
func compatible(key, value string) condition { return condition{key + "=" + value, value} }

func (s scope) with(conditions ...condition) scope {
	s.conditions = slices.Concat(s.conditions, conditions)
	slices.SortFunc(s.conditions, func(a, b condition) int { return cmp.Compare(a.key, b.key) })
	s.conditions = slices.Compact(s.conditions)
	return s
}

// workloads gives the scope of a resource that selects pods by labels.
func (j *job) workloads(r *manifest.Resource, labels *node.Node) scope {
	var conditions []condition
	switch namespace := r.Namespace(); namespace {
	case "":
		conditions = append(conditions, compatible(namespaceKey, "unknown"))
	case j.root:
	default:
		conditions = append(conditions, condition{namespaceKey, namespace})
	}
	for key, value := range node.Fields(labels) {
		conditions = append(conditions, condition{"label " + key, node.Text(value)})
	}
	if refs := node.Get(r.Root(), "spec", "targetRefs"); refs != nil {
		conditions = append(conditions, compatible("targetRefs", node.JSON(refs)))
	}
	return scope{minors: j.target.Minors}.with(conditions...)
}

// routeMatches gives the fields of a match that istiod reads for each applyTo.
var routeMatches = func() map[string][]string {
	table := []string{"name", "port_number", "port_name", "gateway"}
	host := append(slices.Clip(table), "vhost name", "vhost domain_name")
	return map[string][]string{
		"ROUTE_CONFIGURATION": table, "VIRTUAL_HOST": host,
		"HTTP_ROUTE": append(slices.Clip(host), "vhost route name", "vhost route action"),
	}
}()

func (p *patch) readScope() scope {
	var conditions []condition
	read := func(path string) {
		key, value := "match "+envoy.Camel(path), node.Text(p.match(strings.Fields(path)...))
		switch {
		case value == "" || value == "ANY" && (path == "context" || key == actionKey):
		case key == pinKey || strings.HasSuffix(path, "domain_name"):
			conditions = append(conditions, compatible(key, value))
		case strings.HasSuffix(path, "port_number"):
			conditions = append(conditions, compatible(key, value))
			if class, known := p.portClass(value); known {
				conditions = append(conditions, condition{"matched port", class})
			}
		default:
			conditions = append(conditions, condition{key, value})
		}
	}
	read("context")
	read("proxy proxy_version")
	for _, path := range routeMatches[p.applyTo()] {
		read("route_configuration " + path)
	}
	for key, value := range node.Fields(p.match("proxy", "metadata")) {
		conditions = append(conditions, condition{"match proxy metadata " + key, node.Text(value)})
	}
	s := p.workload.with(conditions...)
	s.minors &= p.pin.minors
	return s
}

func (s scope) value(key string) string {
	for _, c := range s.conditions {
		if c.key == key {
			return c.value
		}
	}
	return ""
}

// meets reports whether something may be in both scopes.
func (s scope) meets(other scope) bool {
	for a, b := s.conditions, other.conditions; len(a) > 0 && len(b) > 0; {
		switch order := strings.Compare(a[0].key, b[0].key); {
		case order < 0:
			a = a[1:]
		case order > 0:
			b = b[1:]
		case a[0].value != b[0].value:
			return false
		default:
			a, b = a[1:], b[1:]
		}
	}
	return s.minors.Meets(other.minors)
}

// covers reports whether all that is in other is in s.
func (s scope) covers(other scope) bool {
	for _, c := range s.conditions {
		if !slices.Contains(other.conditions, c) {
			return false
		}
	}
	return true
}

func (s scope) equal(other scope) bool { return slices.Equal(s.conditions, other.conditions) }

// and gives what is in both of two scopes that meet.
func (s scope) and(other scope) scope {
	s.minors &= other.minors
	return s.with(other.conditions...)
}

// workloadOnly leaves out what a patch's match adds.
func (s scope) workloadOnly() scope {
	s.conditions = slices.DeleteFunc(slices.Clone(s.conditions), func(c condition) bool { return strings.HasPrefix(c.key, "match") })
	return s
}

// matchNode writes the scope as a patch's match. It fails if a field would need two values.
func (s scope) matchNode() (*node.Node, bool) {
	match := node.Map()
	for _, c := range s.conditions {
		path := strings.Fields(strings.TrimSuffix(c.key, "="+c.value))
		if path[0] != "match" {
			continue
		}
		field, value := path[len(path)-1], node.String(c.value)
		if port, err := strconv.Atoi(c.value); err == nil && field == "portNumber" {
			value = node.Int(port)
		}
		parent, err := envoy.Ensure(match, path[1:len(path)-1]...)
		if err != nil || node.Get(parent, field) != nil {
			return nil, false
		}
		node.Set(parent, field, value)
	}
	return match, true
}
