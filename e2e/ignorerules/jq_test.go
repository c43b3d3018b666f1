// Package ignorerules runs the ignore rules that meshpatch writes for Argo CD through the jq engine that Argo CD uses.
package ignorerules

import (
	"encoding/json"
	"testing"

	"github.com/itchyny/gojq"

	"meshpatch.dev/meshpatch/functions/yieldcontrollerfields"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const input = `
apiVersion: example.com/v1
kind: Thing
metadata:
  name: x
  annotations: {example.com/status: live, other: stays}
spec:
  odd-key: {inner.key: 1, other: 2}
  items:
  - {name: 'a "quoted" \(name)', port: 80, value: 1, data.key: 1}
  - {name: b, port: 81, value: 2}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: app}
spec: {}
`

// An ignore rule has to hide exactly what the action drop removes.
func TestExpressionsSelectTheField(t *testing.T) {
	for _, field := range []string{
		"metadata.annotations[example.com/status]", "spec.odd-key[inner.key]", "spec.items[*].value", "spec.items[1].value",
		"spec.items[name=a*].value", "spec.items[port=81].value", "spec.items[port=80][data.key]", "spec.items[*][data.key]",
	} {
		t.Run(field, func(t *testing.T) {
			run := func(action string) (thing, app *node.Node) {
				spec := "applier: argocd\nrules: [{kind: Thing, action: " + action + ", fields: ['" + field + "']}]"
				result := fntest.Run(t, yieldcontrollerfields.Definition, spec, input)
				if result.Failed() {
					t.Fatal(result.Text())
				}
				resources := fntest.Load(t, result.Output).All()
				return resources[0].Root(), resources[1].Root()
			}
			want, _ := run("drop")
			got, app := run("ignore")
			if node.Equal(got, want) {
				t.Fatal("the path matches nothing")
			}
			for _, rule := range node.Items(app, "spec", "ignoreDifferences") {
				for _, expression := range node.Texts(rule, "jqPathExpressions") {
					got = without(t, got, expression)
				}
			}
			if !node.Equal(got, want) {
				t.Errorf("got  %s\nwant %s", node.JSON(got), node.JSON(want))
			}
		})
	}
}

// without wraps the expression in del, as Argo CD does.
func without(t *testing.T, resource *node.Node, expression string) *node.Node {
	t.Helper()
	query, err := gojq.Parse("fromjson | del(" + expression + ")")
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	value, _ := query.Run(node.JSON(resource)).Next()
	if err, failed := value.(error); failed {
		t.Fatalf("%s: %v", expression, err)
	}
	text, _ := json.Marshal(value)
	result, err := node.ParseJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return result
}
