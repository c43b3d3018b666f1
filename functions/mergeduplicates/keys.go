package mergeduplicates

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/openapi"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// listKey says how to tell the items of a list apart.
type listKey struct {
	// fields identify an item. With none, the list is a set of single values.
	fields []string
	// defaults holds the value of a field that an item leaves out.
	defaults map[string]*node.Node
}

// of returns the key of an item, such as "port=80", or false if it has none. Defaults are not spelled out.
func (k *listKey) of(item *node.Node) (string, bool) {
	if len(k.fields) == 0 {
		return node.JSON(item), node.IsScalar(item)
	}
	var parts []string
	for _, field := range k.fields {
		value := orElse(node.Get(item, field), k.defaults[field])
		if !node.IsScalar(value) {
			return "", false
		}
		if !node.Equal(value, k.defaults[field]) {
			parts = append(parts, field+"="+strings.Trim(node.JSON(value), `"`))
		}
	}
	return strings.Join(parts, ","), node.IsMap(item)
}

// keyOf returns the key of the list at p, or nil if the list is atomic.
func (k *kinds) keyOf(id manifest.Identity, p node.Path) *listKey {
	if p.Keys()[0] == "metadata" {
		return builtinKey(manifest.Identity{APIVersion: "v1", Kind: "ConfigMap"}, p)
	}
	if definition := k.definition(id); definition != nil {
		return customKey(schemaOf(definition.Root(), id), p)
	}
	if kindOf(id) == apiGateway && p.Is("spec", "listeners") {
		return &listKey{fields: []string{"name"}}
	}
	return builtinKey(id, p)
}

var builtinDefaults = map[string]*node.Node{"protocol": node.String("TCP")}

func builtinKey(id manifest.Identity, p node.Path) *listKey {
	var schema *openapi.ResourceSchema
	for _, typeMeta := range builtinTypes(id) {
		if schema = openapi.SchemaForResourceType(typeMeta); schema != nil {
			break
		}
	}
	for _, key := range p.Keys() {
		if schema != nil && schema.Schema.Type.Contains("array") {
			schema = schema.Elements()
		}
		schema = schema.Lookup(key)
	}
	if schema == nil {
		return nil
	}
	strategy, fields := schema.PatchStrategyAndKeyList()
	if !strings.Contains(strategy, "merge") {
		return nil
	}
	return &listKey{fields, builtinDefaults}
}

// schemaOf returns a CRD's schema for the version of id.
func schemaOf(definition *node.Node, id manifest.Identity) *node.Node {
	for _, version := range node.Items(definition, "spec", "versions") {
		schema := node.Get(version, "schema", "openAPIV3Schema")
		if schema != nil && id.APIVersion == id.Group()+"/"+node.Text(version, "name") {
			return schema
		}
	}
	return node.Get(definition, "spec", "validation", "openAPIV3Schema")
}

func customKey(schema *node.Node, p node.Path) *listKey {
	for _, key := range p.Keys() {
		schema = orElse(node.Get(schema, "items"), schema)
		schema = orElse(node.Get(schema, "properties", key), node.Get(schema, "additionalProperties"))
	}
	switch node.Text(schema, "x-kubernetes-list-type") {
	case "set":
		return &listKey{}
	case "map":
		key := &listKey{node.Texts(schema, "x-kubernetes-list-map-keys"), map[string]*node.Node{}}
		for _, field := range key.fields {
			key.defaults[field] = node.Get(schema, "items", "properties", field, "default")
		}
		return key
	default:
		return nil
	}
}

// endsIn reports whether the last keys of a path are one of the dotted tails.
func endsIn(p node.Path, tails ...string) bool {
	return slices.ContainsFunc(tails, func(tail string) bool { return p.EndsIn(strings.Split(tail, ".")...) })
}
