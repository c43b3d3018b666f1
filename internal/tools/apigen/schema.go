package main

import (
	"errors"
	"io/fs"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// recordSchema keeps the keys that any of the releases allows, and the limits that all of them set.
func recordSchema(t *table.Table, chart settings.Chart, dir string, releases ...fs.FS) error {
	subject, limits := settings.SchemaSubject+string(chart), map[table.Row]int{}
	for _, tree := range releases {
		schema, err := readYAML(tree, dir+"/values.schema.json")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		// Helm before 3.18.5 ignores what stands beside a $ref.
		if ref, found := strings.CutPrefix(node.Text(schema, "$ref"), "#/"); found {
			schema = node.Get(schema, strings.Split(ref, "/")...)
		}
		if node.Text(schema, "additionalProperties") == "false" {
			limits[table.Row{Item: settings.AnyKey, Fact: settings.Closed}]++
		}
		for key, property := range node.Fields(schema, "properties") {
			t.Add(subject, key, settings.Exists)
			countLimits(limits, key, property)
		}
	}
	for row, count := range limits {
		if count == len(releases) {
			t.Add(subject, row.Item, row.Fact)
		}
	}
	return nil
}

func countLimits(limits map[table.Row]int, path string, schema *node.Node) {
	if !node.IsMap(schema) {
		return
	}
	if types := node.Get(schema, "type"); types != nil {
		if !node.IsList(types) {
			types = node.List(types)
		}
		limits[table.Row{Item: path, Fact: settings.TypePrefix + node.JSON(types)}]++
	}
	if allowed := node.Get(schema, "enum"); allowed != nil {
		limits[table.Row{Item: path, Fact: settings.DefaultPrefix + node.JSON(allowed)}]++
	}
	path += settings.Separator
	for key, property := range node.Fields(schema, "properties") {
		countLimits(limits, path+key, property)
	}
	countLimits(limits, path+settings.AnyKey, node.Get(schema, "additionalProperties"))
	countLimits(limits, path+settings.AnyItem, node.Get(schema, "items"))
}
