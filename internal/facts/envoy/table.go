package envoy

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Table is the whole of api.txt, for the generator to extend.
//
// The file has a header line, then a block for each type with a blank line before it. Columns are
// separated by tabs, and "envoy." is left off the front of names, so that they begin with a dot.
//
//	type:  name  kind  istiod  envoy  inert  backports  linked  successor
//	field: name  type  istiod  envoy  inert  backports  oneof
type Table struct {
	Newest istio.Minor
	Types  map[string]*Type
}

const (
	tableHeader  = "# Envoy's API by Istio minor, up to 1.%d. Written by apigen; table.go has the format.\n"
	tableColumns = 8
)

// ParseTable reads the text of api.txt.
func ParseTable(text string) (*Table, error) {
	table := &Table{Types: map[string]*Type{}}
	if _, err := fmt.Sscanf(text, tableHeader, &table.Newest); err != nil {
		return nil, fmt.Errorf("the table's header: %w", err)
	}
	for name, block := range blocks(text) {
		parsed, err := parseType(block)
		if err != nil {
			return nil, err
		}
		table.Types[name] = parsed
	}
	return table, nil
}

func blocks(texts ...string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, text := range texts {
			for block := range strings.SplitSeq(text, "\n\n") {
				if name, _, isType := strings.Cut(block, "\t"); isType && !yield(expand(name), block) {
					return
				}
			}
		}
	}
}

func parseType(block string) (*Type, error) {
	var t *Type
	for line := range strings.Lines(block) {
		columns := make([]string, tableColumns)
		copy(columns, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
		support, err := parseSupport(columns[2:6])
		if err == nil && t == nil {
			t = &Type{Name: expand(columns[0]), Enum: columns[1] == "enum", Support: support, Successor: expand(columns[7])}
			t.Linked, err = istio.ParseCompact(columns[6])
		} else if err == nil {
			t.Fields = append(t.Fields, &Field{Name: columns[0], Type: expand(columns[1]), Oneof: columns[6], Support: support})
		}
		if err != nil {
			return nil, fmt.Errorf("the table's line %q: %w", line, err)
		}
	}
	return t, nil
}

func parseSupport(columns []string) (s Support, err error) {
	for i, set := range []*istio.Set{&s.Istiod, &s.Envoy, &s.Inert} {
		if *set, err = istio.ParseCompact(columns[i]); err != nil {
			return s, err
		}
	}
	for _, text := range strings.Fields(columns[3]) {
		var release istio.Release
		if _, err := fmt.Sscanf(text, "%d.%d", &release.Minor, &release.Patch); err != nil {
			return s, err
		}
		s.Backports = append(s.Backports, release)
	}
	return s, nil
}

// String gives the text of api.txt.
func (t *Table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, tableHeader, int(t.Newest))
	row := func(name, kind string, s Support, rest ...string) {
		var backports []string
		for _, release := range s.Backports {
			backports = append(backports, fmt.Sprintf("%d.%d", int(release.Minor), release.Patch))
		}
		columns := []string{name, kind, s.Istiod.Compact(), s.Envoy.Compact(), s.Inert.Compact(), strings.Join(backports, " ")}
		text.WriteString(strings.TrimRight(strings.Join(append(columns, rest...), "\t"), "\t") + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(t.Types)) {
		entry, kind := t.Types[name], ""
		if entry.Enum {
			kind = "enum"
		}
		text.WriteString("\n")
		row(shorten(name), kind, entry.Support, entry.Linked.Compact(), shorten(entry.Successor))
		for _, field := range entry.Fields {
			row(field.Name, shorten(field.Type), field.Support, field.Oneof)
		}
	}
	return text.String()
}

// shorten and expand take "envoy" off a type name and put it back, inside [] and map<> too.
func shorten(name string) string {
	start := nameStart(name)
	if rest, ok := strings.CutPrefix(name[start:], "envoy."); ok {
		return name[:start] + "." + rest
	}
	return name
}

func expand(name string) string {
	if start := nameStart(name); strings.HasPrefix(name[start:], ".") {
		return name[:start] + "envoy" + name[start:]
	}
	return name
}

func nameStart(name string) int { return strings.IndexAny(name, "]<") + 1 }
