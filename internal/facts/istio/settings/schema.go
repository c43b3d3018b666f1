package settings

import (
	"encoding/json"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Schema is what Helm holds a chart's values to, in both the first and the last release of a minor.
type Schema struct{ subject string }

// Schema allows anything for a chart without a values.schema.json.
func (c Chart) Schema() Schema { return Schema{SchemaSubject + string(c)} }

// Rejects returns the minors that do not allow a key at the top of the values.
func (s Schema) Rejects(key string) istio.Set {
	return minorsOf(s.subject, AnyKey, Closed) &^ minorsOf(s.subject, key, Exists)
}

// Types returns the JSON types that a path takes on all the minors alike, or nil.
func (s Schema) Types(minors istio.Set, path []string) []string {
	var types []string
	_ = json.Unmarshal([]byte(s.fact(TypePrefix, minors, path)), &types) // Without the fact it stays nil.
	return types
}

// Allowed returns as JSON each value that a path takes on all the minors alike, or nil if it takes any.
func (s Schema) Allowed(minors istio.Set, path []string) []string {
	var list []json.RawMessage
	_ = json.Unmarshal([]byte(s.fact(DefaultPrefix, minors, path)), &list) // Without the fact it stays nil.
	return lists.Map(list, func(value json.RawMessage) string { return string(value) })
}

func (s Schema) fact(prefix string, minors istio.Set, path []string) string {
	item := strings.Join(path, Separator)
	for _, row := range rowsOf(s.subject) {
		if fact, found := strings.CutPrefix(row.Fact, prefix); found && row.Item == item && minors.Within(row.Minors) {
			return fact
		}
	}
	return ""
}
