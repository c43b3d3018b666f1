// Package setheaders is what SetResponseHeaders and SetRequestHeaders share. It edits the routes of the input,
// and generates a filter on the gateway for what no route can do.
package setheaders

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Config is the spec of both functions.
type Config struct {
	Set         map[string]string `json:"set,omitempty" doc:"Headers to set, in place of any value that they have."`
	SetIfAbsent map[string]string `json:"setIfAbsent,omitempty" doc:"Headers to set only where they are missing. This is done on the gateway."`
	Add         map[string]string `json:"add,omitempty" doc:"Headers to add, beside any value that they have."`
	Remove      []string          `json:"remove,omitempty" doc:"Names of headers to remove."`
	Gateways    []string          `json:"gateways,omitempty" doc:"The gateways that make the changes, each as NAMESPACE/NAME, or all for every ingress gateway. No route is edited."`
	Targets     []routing.Target  `json:"targets,omitempty" doc:"The routes and services to patch. Omitted, with no gateways, hosts or pathPrefix, means every VirtualService and HTTPRoute."`
	Hosts       []string          `json:"hosts,omitempty" doc:"Hosts to patch on the gateway, each as host, *.domain or host/path. They replace those worked out from the targets."`
	PathPrefix  string            `json:"pathPrefix,omitempty" doc:"Limits the gateway filter to this path and what lies below it."`
	Gateway     *edge.Gateway     `json:"gateway,omitempty" doc:"The one gateway that gets the filter. Omitted means the ingress gateway in the input."`
	Version     string            `json:"version,omitempty" doc:"The Istio version or range, such as 1.24. Omitted means that of the gateway or istiod in the input."`
	Optional    bool              `json:"optional,omitempty" doc:"Whether a target may match nothing."`

	// Direction is set by the function, not by the user.
	Direction header.Direction `json:"-"`
}

// Given implements fn.MeshDescriber.
func (c *Config) Given() mesh.Given { return mesh.Given{Version: c.Version} }

// Guess implements fn.Guesser.
func (c *Config) Guess() string { return c.Gateway.Guess() }

// Validate refuses what Istio or Envoy would reject, and two actions on one header.
func (c *Config) Validate() error {
	changes := c.Changes()
	if len(changes) == 0 {
		example := "set.x-frame-options=DENY"
		if c.Direction == header.Request {
			example = "remove=x-user"
		}
		return fn.Invalid("set", "name at least one header in set, setIfAbsent, add or remove, as in %s", example)
	}
	seen := map[string]header.Change{}
	for _, change := range changes {
		field := string(change.Action)
		err := header.ValidateName(change.Name)
		if err == nil && change.Action != header.Remove {
			field, err = node.JoinPath(field, change.Name), header.ValidateValue(change.Value)
		}
		if err = cmp.Or(err, header.Undone(c.Direction, change), c.keepsFraming(change)); err != nil {
			return fn.Invalid(field, "%v", err)
		}
		if other, twice := seen[strings.ToLower(change.Name)]; twice {
			return fn.Invalid(field, "%s is also in %s as %s; names compare without case, and each takes one action", change.Name, other.Action, other.Name)
		}
		seen[strings.ToLower(change.Name)] = change
	}
	if len(c.SetIfAbsent) > 0 && !c.scoped() && !c.wholeGateway() {
		return fn.Invalid("setIfAbsent", "a route cannot set a header only where it is missing, but a gateway can; add gateways=all, or targets or hosts")
	}
	return cmp.Or(routing.ValidateTargets(c.Targets), routing.ValidateScope(c.Hosts, c.PathPrefix), edge.Validate(c.Gateways, c.Gateway, c.Version))
}

// keepsFraming refuses a change after which the two sides could disagree on where a message ends.
func (c *Config) keepsFraming(change header.Change) error {
	if header.IsFraming(change.Name) && (change.Action != header.Remove || c.Direction == header.Request) {
		return fmt.Errorf("%s cannot be changed: it describes the connection or the body, and is Envoy's to write", strings.ToLower(change.Name))
	}
	return nil
}

// Changes lists what the config asks for, in a fixed order.
func (c *Config) Changes() []header.Change {
	var changes []header.Change
	list := func(action header.Action, values map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			changes = append(changes, header.Change{Action: action, Name: name, Value: values[name]})
		}
	}
	list(header.Set, c.Set)
	list(header.SetIfAbsent, c.SetIfAbsent)
	list(header.Add, c.Add)
	for _, name := range c.Remove {
		changes = append(changes, header.Change{Action: header.Remove, Name: name})
	}
	return changes
}

func (c *Config) scoped() bool { return len(c.Targets)+len(c.Hosts) > 0 || c.PathPrefix != "" }

// gatewayOnly reports whether even the routes that could be edited are left to the gateway.
func (c *Config) gatewayOnly() bool { return len(c.Gateways)+len(c.SetIfAbsent) > 0 }

func (c *Config) namesGateway() bool {
	return len(c.Gateways) > 0 || c.Gateway != nil && c.Gateway.Name != ""
}

// wholeGateway reports whether the config is for all the traffic of its gateways.
// A namespace and a selector alone only say where a filter goes, if the routes need one.
func (c *Config) wholeGateway() bool {
	return !c.scoped() && (c.namesGateway() || c.gatewayOnly() && c.Gateway.Picks())
}
