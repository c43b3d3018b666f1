package proxyconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// Change is a resource that differs between two configs.
type Change struct {
	labreport.Change
	before, after []Resource
}

// Changes compares two configs of a proxy.
func Changes(proxy string, before, after *Config) []Change {
	all := slices.Concat(
		changesOf("listener", before.Listeners, after.Listeners), changesOf("routes", before.Routes, after.Routes),
		changesOf("cluster", before.Clusters, after.Clusters), changesOf("extension", before.Extensions, after.Extensions))
	for i := range all {
		all[i].Proxy = proxy
	}
	return all
}

func changesOf[R Resource](kind string, before, after []R) []Change {
	byName := map[string]*Change{}
	entry := func(name string) *Change {
		return lazy.Entry(byName, name, func() *Change { return &Change{Change: labreport.Change{Type: kind, Name: name}} })
	}
	// A patch can add a second resource of the same name.
	for _, r := range before {
		c := entry(r.GetName())
		c.before = append(c.before, r)
	}
	for _, r := range after {
		c := entry(r.GetName())
		c.after = append(c.after, r)
	}
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		c := byName[name]
		switch {
		case len(c.before) < len(c.after):
			c.Action = "added"
		case len(c.before) > len(c.after):
			c.Action = "removed"
		case slices.EqualFunc(c.before, c.after, same):
			continue
		default:
			c.Action, c.Parts = "changed", parts(c.before[0], c.after[0])
		}
		changes = append(changes, *c)
	}
	return changes
}

// same looks inside typed configs, whose bytes can differ for one value.
func same[R Resource](a, b R) bool {
	if proto.Equal(a, b) {
		return true
	}
	first, firstErr := toJSON(a)
	second, secondErr := toJSON(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

func parts(before, after Resource) []string {
	var found []string
	switch after := after.(type) {
	case *listener.Listener:
		old, _ := before.(*listener.Listener)
		for _, chain := range missingFrom(FilterChains(old), FilterChains(after)) {
			if name := chainName(chain); name != "" && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	case *route.RouteConfiguration:
		old, _ := before.(*route.RouteConfiguration)
		for _, host := range changesOf("", old.GetVirtualHosts(), after.GetVirtualHosts()) {
			found = append(found, host.routeNames()...)
		}
	}
	return found
}

// routeNames gives "HOST/ROUTE" for each new or changed route of a virtual host, or else the host's own name.
func (c Change) routeNames() []string {
	var found []string
	if c.Action == "changed" {
		before, _ := c.before[0].(*route.VirtualHost)
		after, _ := c.after[0].(*route.VirtualHost)
		for _, r := range missingFrom(before.GetRoutes(), after.GetRoutes()) {
			found = append(found, c.Name+"/"+cmp.Or(r.GetName(), fmt.Sprint(slices.Index(after.GetRoutes(), r))))
		}
	}
	if found == nil {
		return []string{c.Name}
	}
	return slices.Compact(found)
}

// missingFrom returns the items of after that before lacks.
func missingFrom[R Resource](before, after []R) []R {
	texts := map[string]bool{}
	for _, r := range before {
		text, _ := toJSON(r) // what cannot be printed counts as changed
		texts[string(text)] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(r R) bool {
		text, err := toJSON(r)
		return err == nil && texts[string(text)]
	})
}

// Diff returns the change as a unified diff of YAML.
func (c Change) Diff() (string, error) {
	before, err := toYAML(c.before)
	if err != nil {
		return "", err
	}
	after, err := toYAML(c.after)
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s %s %s", c.Proxy, c.Type, c.Name)
	return udiff.Unified("before "+name, "after "+name, before, after), nil
}

func toYAML(resources []Resource) (string, error) {
	var all []byte
	for _, r := range resources {
		text, err := toJSON(r)
		if err == nil {
			text, err = yaml.JSONToYAML(text)
		}
		if err != nil {
			return "", fmt.Errorf("cannot print %s: %w", r.GetName(), err)
		}
		all = append(all, text...)
	}
	return string(all), nil
}
