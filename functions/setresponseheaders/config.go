// Package setresponseheaders sets, adds and removes response headers: in the routes of the input,
// and on the gateway for routes that a controller generates.
package setresponseheaders

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/header"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

const kind = "SetResponseHeaders"

var rules fn.Rules

// Definition describes SetResponseHeaders to the drivers.
var Definition = &fn.Definition{
	Kind:    kind,
	Topic:   fn.Headers,
	Summary: "Set, add and remove response headers where no controller can undo it.",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	Withdraw: edge.Withdraw,
	NextStep: fn.CheckWithLive,
}

// Config is the spec of a SetResponseHeaders.
type Config struct {
	Set        map[string]string `json:"set,omitempty" doc:"Headers to set, in place of any value that the response has."`
	Add        map[string]string `json:"add,omitempty" doc:"Headers to add, beside any value that the response has."`
	Remove     []string          `json:"remove,omitempty" doc:"Names of headers to remove."`
	Targets    []routing.Target  `json:"targets,omitempty" doc:"The routes and services to patch. Omitted, with no hosts or pathPrefix, means every VirtualService and HTTPRoute."`
	Hosts      []string          `json:"hosts,omitempty" doc:"Hosts to patch on the gateway, each as host, *.domain or host/path. They replace those worked out from the targets."`
	PathPrefix string            `json:"pathPrefix,omitempty" doc:"Limits the gateway filter to this path and what lies below it."`
	Gateway    *edge.Gateway     `json:"gateway,omitempty" doc:"The gateway's pods. Omitted means the ingress gateway in the input."`
	Optional   bool              `json:"optional,omitempty" doc:"Whether a target may match nothing."`
}

// Validate refuses what Istio or Envoy would reject, and two actions on one header.
func (c *Config) Validate() error {
	changes := c.changes()
	if len(changes) == 0 {
		return fn.Invalid("set", "name at least one header in set, add or remove, as in set.x-frame-options=DENY")
	}
	seen := map[string]header.Change{}
	for _, change := range changes {
		field := string(change.Action)
		err := header.ValidateName(change.Name)
		if err == nil && change.Action != header.Remove {
			field, err = node.JoinPath(field, change.Name), header.ValidateValue(change.Value)
		}
		err = cmp.Or(err, takesEffect(change))
		if err != nil {
			return fn.Invalid(field, "%v", err)
		}
		if other, twice := seen[strings.ToLower(change.Name)]; twice {
			return fn.Invalid(field, "%s is also in %s as %s; names compare without case, and each takes one action", change.Name, other.Action, other.Name)
		}
		seen[strings.ToLower(change.Name)] = change
	}
	if err := routing.ValidateTargets(c.Targets); err != nil {
		return err
	}
	if err := routing.ValidateScope(c.Hosts, c.PathPrefix); err != nil {
		return err
	}
	return c.Gateway.Validate()
}

// takesEffect refuses a change that Envoy accepts and then undoes, or that corrupts the response.
func takesEffect(change header.Change) error {
	name, removal := strings.ToLower(change.Name), change.Action == header.Remove
	switch {
	case removal && name == "date":
		return errors.New("date cannot be removed: Envoy adds it after all routes and filters")
	case !removal && slices.Contains(framingHeaders, name):
		return fmt.Errorf("%s cannot be given a value: it describes the connection or the body, and is Envoy's to write", name)
	}
	return nil
}

var framingHeaders = []string{"connection", "content-length", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"}

// changes lists what the config asks for, in a fixed order.
func (c *Config) changes() []header.Change {
	var changes []header.Change
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		changes = append(changes, header.Change{Action: header.Set, Name: name, Value: c.Set[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Add)) {
		changes = append(changes, header.Change{Action: header.Add, Name: name, Value: c.Add[name]})
	}
	for _, name := range c.Remove {
		changes = append(changes, header.Change{Action: header.Remove, Name: name})
	}
	return changes
}
