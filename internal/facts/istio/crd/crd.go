// Package crd knows Istio's CRDs on each minor, and checks a spec against them as the API server does.
package crd

import (
	_ "embed" // for the table
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// The words of crds.txt, whose subjects are GROUP/KIND. An item is a version, or the path of a value with dots between its parts.
// A fact about a value is its OpenAPI type, or one of these.
const (
	// Served is the fact about a version.
	Served = "served"
	// AnyType stands for no type, or a choice of types.
	AnyType = "any"
	// Open is for a map that keeps the keys that the schema lacks.
	Open = "open"
	// Unpruned is for a spec that keeps such keys at any depth, so that istiod reads keys in snake case too.
	Unpruned = "unpruned"
	// EnumPrefix comes before each value that a string may have.
	EnumPrefix = "="
	// Item and AnyKey are the parts of a path for the items of a list and the values of a map.
	Item, AnyKey = "[]", "*"
)

// Kind is one of Istio's CRDs.
type Kind struct {
	Spec     *Schema
	unpruned istio.Set
}

// Schema describes a value on every minor.
type Schema struct {
	// Minors is where the CRD has the value.
	Minors istio.Set
	// Parts holds the fields, or Item, or AnyKey.
	Parts map[string]*Schema
	// Enum gives the minors that have each value, if the values are few.
	Enum map[string]istio.Set

	types map[string]istio.Set
	// open is where a map may have other keys, and closed where a string may have no other values.
	open, closed istio.Set
}

//go:embed crds.txt
var text string

var lookup = table.Lazy(text, New)

// Lookup returns a kind, or nil if no supported Istio has it.
func Lookup(group, kind string) *Kind {
	if !strings.HasSuffix(group, ".istio.io") {
		return nil
	}
	return lookup(group + "/" + kind)
}

// New makes a kind of its rows.
func New(rows []table.Row) *Kind {
	k := &Kind{Spec: &Schema{}}
	for _, row := range rows {
		switch row.Fact {
		case Served:
			// istio.ServedVersions has these.
		case Unpruned:
			k.unpruned = row.Minors
		default:
			s := k.Spec
			for _, part := range strings.Split(row.Item, ".")[1:] {
				if s.Parts[part] == nil {
					put(&s.Parts, part, &Schema{})
				}
				s = s.Parts[part]
			}
			s.add(row)
		}
	}
	return k
}

// At follows a path below the schema. It gives an empty schema where there is none.
func (s *Schema) At(path string) *Schema {
	for part := range strings.SplitSeq(path, ".") {
		if s = s.Parts[part]; s == nil {
			return &Schema{}
		}
	}
	return s
}

func (s *Schema) add(row table.Row) {
	s.Minors |= row.Minors
	switch value, isValue := strings.CutPrefix(row.Fact, EnumPrefix); {
	case isValue:
		put(&s.Enum, value, row.Minors)
		s.closed |= row.Minors
	case row.Fact == Open:
		s.open = row.Minors
	default:
		put(&s.types, row.Fact, row.Minors)
	}
}

func put[Value any](m *map[string]Value, key string, value Value) {
	if *m == nil {
		*m = map[string]Value{}
	}
	(*m)[key] = value
}
