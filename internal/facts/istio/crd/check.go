package crd

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// FaultKind tells faults apart by their cause.
type FaultKind int

// The kinds of fault.
const (
	// Unknown is for a field or value that no Istio has.
	Unknown FaultKind = iota
	// LackingField and LackingValue are for what only other minors have.
	LackingField
	LackingValue
	// Malformed is for a value of the wrong type.
	Malformed
)

// Fault is something in a spec that the API server rejects or prunes.
type Fault struct {
	Kind FaultKind
	// Node is the key or value at fault.
	Node *node.Node
	// Text is a sentence or, for what is lacking, its name, such as source.serviceAccounts or loadBalancer.simple=LEAST_REQUEST.
	Text string
	// Has is the minors that have what is lacking.
	Has istio.Set
}

// Check compares a spec with the CRDs of those of the minors that have the kind. name stands for the spec in messages.
func (k *Kind) Check(spec *node.Node, name string, minors istio.Set) []Fault {
	c := checker{unpruned: k.unpruned}
	c.value(spec, place{name: name}, k.Spec, minors&k.Spec.Minors)
	return c.faults
}

type checker struct {
	unpruned istio.Set
	faults   []Fault
}

// place names a value by its field, and by the field that holds that.
type place struct {
	parent, name string
	item         bool
}

func (p place) String() string {
	if p.item {
		return "an item of " + p.name
	}
	return p.name
}

func (p place) path() string { return strings.TrimPrefix(p.parent+"."+p.name, "spec.") }

func (c *checker) add(kind FaultKind, at *node.Node, format string, args ...any) {
	c.faults = append(c.faults, Fault{Kind: kind, Node: at, Text: fmt.Sprintf(format, args...)})
}

func (c *checker) value(value *node.Node, at place, s *Schema, minors istio.Set) {
	if minors == 0 || node.IsNull(value) && !at.item {
		return
	}
	for _, name := range typeNames {
		if s.types[name].Meets(minors) && !hasType(value, name) {
			c.add(Malformed, value, "%s %s", at, wrongType(value, name))
			return
		}
	}
	switch {
	case node.IsList(value) && s.Parts[Item] != nil:
		at.item = true
		for _, item := range value.Content {
			c.value(item, at, s.Parts[Item], minors)
		}
	case node.IsMap(value):
		c.fields(value, at, s, minors)
	case !minors.Meets(s.closed):
	case s.Enum[value.Value] == 0:
		c.add(Unknown, value, "no Istio has the %s %q%s", at.name, value.Value, spell.Hint(value.Value, slices.Sorted(maps.Keys(s.Enum))))
	case !(minors & s.closed).Within(s.Enum[value.Value]):
		c.faults = append(c.faults, Fault{LackingValue, value, at.path() + "=" + value.Value, s.Enum[value.Value]})
	}
}

func (c *checker) fields(m *node.Node, at place, s *Schema, minors istio.Set) {
	for i := 0; i+1 < len(m.Content); i += 2 {
		key, value := m.Content[i], m.Content[i+1]
		inner, strict := place{parent: at.name, name: key.Value}, minors&^s.open&^s.types[AnyType]
		switch field := s.Parts[key.Value]; {
		case len(s.Parts) == 0 && strict.Within(c.unpruned):
		case s.Parts[AnyKey] != nil:
			if s.Parts[AnyKey].Parts != nil && node.IsMap(value) {
				inner.name = at.name + "." + AnyKey
			}
			c.value(value, inner, s.Parts[AnyKey], minors&s.Parts[AnyKey].Minors)
		case field == nil && strict != 0:
			c.unknownField(key, value, at, s, strict)
		case field == nil || node.IsNull(value):
		default:
			if !strict.Within(field.Minors) {
				c.faults = append(c.faults, Fault{LackingField, key, inner.path(), field.Minors})
			}
			// What is inside a lacking field is lacking too, which says nothing new.
			if minors.Meets(field.Minors) {
				c.value(value, inner, field, minors&field.Minors)
			} else {
				c.value(value, inner, field, field.Minors&istio.From(field.Minors.Last()))
			}
		}
	}
}

func (c *checker) unknownField(key, value *node.Node, at place, s *Schema, minors istio.Set) {
	names := slices.Sorted(maps.Keys(s.Parts))
	respelt := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(key.Value, "_", "")) })
	switch {
	case respelt < 0:
		c.add(Unknown, key, "%s has no field %q in any Istio%s", at, key.Value, spell.Hint(key.Value, names))
	case minors.Within(c.unpruned) && strings.Contains(key.Value, "_"):
		c.value(value, place{parent: at.name, name: key.Value}, s.Parts[names[respelt]], minors)
	default:
		c.add(Unknown, key, "the API server drops or rejects %s, because Istio's CRD spells it %s", key.Value, names[respelt])
		if strings.Contains(key.Value, "_") {
			c.faults[len(c.faults)-1].Has = c.unpruned
		}
	}
}

var typeNames = []string{"object", "array", "string", "integer", "number", "boolean"}

func hasType(value *node.Node, name string) bool {
	switch name {
	case "object":
		return node.IsMap(value)
	case "array":
		return node.IsList(value)
	case "string":
		return node.IsString(value)
	case "boolean":
		return value.Tag == "!!bool"
	}
	// Kubernetes reads YAML through JSON, where 80.0 is 80.
	number, _ := strconv.ParseFloat(value.Value, 64) // What it cannot read is left to the API server.
	return value.Tag == "!!int" || value.Tag == "!!float" && (name == "number" || number == math.Trunc(number))
}

func wrongType(value *node.Node, wanted string) string {
	switch {
	case wanted == "array":
		return "must be a list, not " + node.Describe(value)
	case wanted == "object" && !node.IsNull(value):
		return "must be a map, not " + node.Describe(value)
	case !node.IsScalar(value) || node.IsNull(value):
		return "cannot be " + node.Describe(value)
	case wanted == "string":
		return "takes a string; quote the value"
	case wanted == "boolean":
		return "takes true or false, without quotes"
	case wanted == "integer":
		return "takes a whole number, without quotes"
	}
	return "takes a number, without quotes"
}
