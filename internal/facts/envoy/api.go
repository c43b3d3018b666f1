// Package envoy knows what each Istio minor and its Envoy accept in an EnvoyFilter:
// the API table, the names of filters, and how to walk a patch value.
package envoy

import (
	_ "embed" // for the API table
	"maps"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// Support says in which Istio minors a type, field or enum value can be used.
type Support struct {
	// Istiod is where istiod's copy of the API has it, from the minor's first release.
	Istiod istio.Set
	// Envoy is where the proxy's API has it.
	Envoy istio.Set
	// Inert is where Envoy's API marks it as not implemented.
	Inert istio.Set
	// Backports names the patch releases that added it to a minor outside Istiod.
	Backports []istio.Release
}

// Type is a message or an enum of Envoy's API.
type Type struct {
	Name string
	Enum bool
	Support
	// Linked is where istiod can resolve the message as an "@type".
	Linked istio.Set
	// Successor is the v3 message that took the place of a v2 one.
	Successor string
	// Fields holds the fields or the enum's values, sorted by name.
	Fields []*Field
}

// Field is a field of a message, or a value of an enum.
type Field struct {
	Name string
	// Type is a scalar such as string or a full name, and may be in the form []T or map<T>.
	Type  string
	Oneof string
	Support
}

// Shape tells a single value from a list and a map.
type Shape int

// The shapes of a field.
const (
	Single Shape = iota
	List
	Map
)

// Element returns the type of the field's value, items or entries.
func (f *Field) Element() (string, Shape) {
	if item, ok := strings.CutPrefix(f.Type, "[]"); ok {
		return item, List
	}
	if entry, ok := strings.CutPrefix(f.Type, "map<"); ok {
		return strings.TrimSuffix(entry, ">"), Map
	}
	return f.Type, Single
}

// Field finds a field by either spelling of its name, or an enum value by its name.
func (t *Type) Field(key string) *Field {
	return lists.First(t.Fields, func(field *Field) bool { return field.Name == key || !t.Enum && isCamelOf(key, field.Name) })
}

// FieldNames lists the names of the fields or values, as users write them.
func (t *Type) FieldNames() []string {
	return lists.Map(t.Fields, t.written)
}

// ofInstall tells the messages of mesh.txt from those that a patch can hold.
func (t *Type) ofInstall() bool { return strings.HasPrefix(t.Name, "istio.") && !IsOwn(t.Name) }

// written spells a field as the docs of its API do. Values has proxy_init and istio_cni.
func (t *Type) written(field *Field) string {
	if t.ofInstall() && !t.Enum && !strings.HasPrefix(t.Name, "istio.operator.") {
		return Camel(field.Name)
	}
	return field.Name
}

// ShortName is the name without its package, such as Lua or RouteAction.HashPolicy.
func (t *Type) ShortName() string {
	return t.Name[max(0, strings.IndexFunc(t.Name, func(r rune) bool { return 'A' <= r && r <= 'Z' })):]
}

//go:embed api.txt
var apiText string

// ownText has the types of Istio's own filters.
//
//go:embed own.txt
var ownText string

// The messages that an install is written in. istiod decodes them as it does a patch.
const (
	MeshConfig  = "istio.mesh.v1alpha1.MeshConfig"
	ProxyConfig = "istio.mesh.v1alpha1.ProxyConfig"
	ChartValues = "istio.operator.v1alpha1.Values"
)

// meshText has those messages, and all that they hold.
//
//go:embed mesh.txt
var meshText string

var typeBlocks = blocks(apiText, ownText, meshText)

// Lookup returns the message or enum of a full name, or nil if no Envoy has it.
var Lookup = table.OnDemand(typeBlocks, parseType)

// TypeNames lists every type in the table. Callers share the list.
var TypeNames = sync.OnceValue(func() []string { return slices.Sorted(maps.Keys(maps.Collect(typeBlocks))) })

func isEnum(name string) bool {
	t := Lookup(name)
	return t != nil && t.Enum
}
