// Package settings knows what can be set in an install on each Istio minor: the charts' values and their defaults,
// profiles, the flags of istiod and the agent, and annotations and labels. apigen reads them from Istio's tags.
// The fields of the mesh config are protobuf, so package envoy has them.
package settings

import (
	_ "embed" // for the table
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The subjects of settings.txt. Those that end in a slash are followed by a name.
const (
	// ChartsSubject, ProfilesSubject and OperatorProfilesSubject list names, each with the fact Exists.
	ChartsSubject           = "charts"
	ProfilesSubject         = "profiles"
	OperatorProfilesSubject = "operator-profiles"
	// KeysSubject has the paths that a chart knows, each with the fact Exists, Whole or Lifted.
	KeysSubject = "keys/"
	// DefaultsSubject, ProfileSubject and OperatorProfileSubject have paths, each with its value as JSON.
	DefaultsSubject        = "defaults/"
	ProfileSubject         = "profile/"
	OperatorProfileSubject = "operator-profile/"
	// SchemaSubject has the paths of a chart's values.schema.json, each with its types and the values that it allows, as JSON lists.
	// A key at the top also has the fact Exists, and AnyKey has Closed where no other is allowed there.
	SchemaSubject = "schema/"
	// FlagsSubject has environment variables, each with the programs that read it, its type and its default.
	FlagsSubject = "flags"
	// AnnotationsSubject and LabelsSubject list names, each with the fact Exists, and perhaps Deprecated.
	AnnotationsSubject = "annotations"
	LabelsSubject      = "labels"
)

// The facts of settings.txt.
const (
	Exists     = "exists"
	Deprecated = "deprecated"
	// Whole is for a value that a template passes on, whatever keys it has.
	Whole = "whole"
	// Lifted is for a key whose fields the chart moves to the top of its values.
	Lifted = "lifted"
	Closed = "closed"
	// AnyKey and AnyItem stand in a path of a schema for the other keys of a map, and for the items of a list.
	AnyKey, AnyItem = "*", "[]"
	// ByIstiod and ByAgent name the programs that read a flag.
	ByIstiod, ByAgent = "istiod", "agent"
	// TypePrefix and DefaultPrefix come before a flag's type and its default, or a schema's types and its values.
	TypePrefix, DefaultPrefix = ":", "="
	// Separator stands between the keys of a path, which may hold dots and slashes.
	Separator = " "
)

//go:embed settings.txt
var text string

var rowsOf = table.Lazy(text, func(rows []table.Row) []table.Row { return rows })

// Read is the minors whose source the table was read from. Later ones are taken to be as the last of them,
// so a name that the table lacks may be new there.
var Read = sync.OnceValue(func() istio.Set {
	newest, err := table.NewestOf(text)
	if err != nil {
		panic(err) // A test parses the embedded table whole.
	}
	return istio.Range{First: istio.Oldest, Last: newest}.Set()
})

func minorsOf(subject, item, fact string) istio.Set {
	return lists.First(rowsOf(subject), func(row table.Row) bool { return row.Item == item && row.Fact == fact }).Minors
}

// factIn returns the rest of the first fact that has a prefix and holds on all the minors.
func factIn(rows []table.Row, prefix string, minors istio.Set) (string, bool) {
	row, found := lists.Find(rows, func(row table.Row) bool { return strings.HasPrefix(row.Fact, prefix) && minors.Within(row.Minors) })
	return strings.TrimPrefix(row.Fact, prefix), found
}

func namesOn(subject string, minors istio.Set) []string {
	var names []string
	for _, row := range rowsOf(subject) {
		if row.Fact == Exists && row.Minors.Meets(minors) {
			names = append(names, row.Item)
		}
	}
	return names
}

// valuesOn builds a new map from a subject whose facts are JSON.
func valuesOn(subject string, minor istio.Minor) *node.Node {
	values := node.Map()
	for _, row := range rowsOf(subject) {
		if !row.Minors.Has(minor) {
			continue
		}
		keys := strings.Split(row.Item, Separator)
		parent, err := node.EnsureMap(values, keys[:len(keys)-1]...)
		value, jsonErr := node.ParseJSON([]byte(row.Fact))
		if err != nil || jsonErr != nil {
			panic("settings.txt: " + subject + ": " + row.Item) // A test builds each of them.
		}
		node.Walk(value, func(n *node.Node) { n.Style = 0 }) // A default may be copied into the user's YAML.
		node.Set(parent, keys[len(keys)-1], node.Detach(value))
	}
	return values
}

// Annotation returns the minors on which istio/api lists an annotation.
func Annotation(name string) istio.Set { return minorsOf(AnnotationsSubject, name, Exists) }

// Label returns the minors on which istio/api lists a label.
func Label(name string) istio.Set { return minorsOf(LabelsSubject, name, Exists) }
