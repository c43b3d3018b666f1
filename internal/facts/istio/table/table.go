// Package table reads and writes generated tables of facts, each with the Istio minors on which it holds.
//
// A table has a header line, then a block for each subject with a blank line before it. A block is the subject's name,
// then a line for each row: item, fact and minors, with tabs between.
package table

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Row is one fact about an item of a subject, such as the type of a field of a kind.
type Row struct {
	Item, Fact string
	Minors     istio.Set
}

// Table is a whole table, for the generator to extend.
type Table struct {
	// Newest is the last minor that was recorded. What holds there is taken to last.
	Newest   istio.Minor
	Subjects map[string][]Row
}

const header = "# Facts by Istio minor, up to 1.%d. Written by apigen; package table has the format.\n"

// Parse reads a whole table.
func Parse(text string) (*Table, error) {
	newest, err := NewestOf(text)
	if err != nil {
		return nil, err
	}
	t := &Table{Newest: newest, Subjects: map[string][]Row{}}
	for subject, block := range blocks(text) {
		rows, err := ParseRows(block)
		if err != nil {
			return nil, err
		}
		t.Subjects[subject] = rows
	}
	return t, nil
}

// NewestOf reads a table's header.
func NewestOf(text string) (newest istio.Minor, err error) {
	if _, err := fmt.Sscanf(text, header, &newest); err != nil {
		return 0, fmt.Errorf("the table's header: %w", err)
	}
	return newest, nil
}

func blocks(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, block := range strings.Split(text, "\n\n")[1:] {
			if subject, rows, _ := strings.Cut(block, "\n"); !yield(subject, rows) {
				return
			}
		}
	}
}

// ParseRows reads the rows of one block.
func ParseRows(block string) ([]Row, error) {
	var rows []Row
	for line := range strings.Lines(block) {
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		minors, err := istio.ParseCompact(columns[len(columns)-1])
		if err != nil || len(columns) != 3 {
			return nil, fmt.Errorf("the table's line %q is not an item, a fact and minors", line)
		}
		rows = append(rows, Row{columns[0], columns[1], minors})
	}
	return rows, nil
}

// Lazy is OnDemand for the subjects of a table, each built from its rows.
func Lazy[T any](text string, build func([]Row) T) func(subject string) T {
	return OnDemand(blocks(text), func(block string) (T, error) {
		rows, err := ParseRows(block)
		return build(rows), err
	})
}

// OnDemand returns a lookup by subject, which gives the zero T for one that has no block. A block is parsed only when it is first looked up.
func OnDemand[T any](blocks iter.Seq2[string, string], parse func(block string) (T, error)) func(subject string) T {
	index := sync.OnceValue(func() map[string]func() T {
		loaders := map[string]func() T{}
		for subject, block := range blocks {
			loaders[subject] = sync.OnceValue(func() T {
				parsed, err := parse(block)
				if err != nil {
					panic(err) // A test parses each embedded table whole.
				}
				return parsed
			})
		}
		return loaders
	})
	return func(subject string) (built T) {
		if load := index()[subject]; load != nil {
			return load()
		}
		return built
	}
}

// Begin makes the minor the newest, with no facts yet.
func (t *Table) Begin(minor istio.Minor) {
	t.Newest = minor
	for _, rows := range t.Subjects {
		for i := range rows {
			rows[i].Minors &^= istio.From(minor)
		}
	}
}

// Add records a fact of the newest minor.
func (t *Table) Add(subject, item, fact string) {
	rows := t.Subjects[subject]
	at, found := slices.BinarySearchFunc(rows, Row{Item: item, Fact: fact}, func(a, b Row) int {
		return cmp.Or(strings.Compare(a.Item, b.Item), strings.Compare(a.Fact, b.Fact))
	})
	if !found {
		rows = slices.Insert(rows, at, Row{Item: item, Fact: fact})
	}
	rows[at].Minors |= istio.From(t.Newest)
	t.Subjects[subject] = rows
}

// String gives the text that Parse reads.
func (t *Table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, header, int(t.Newest))
	for _, subject := range slices.Sorted(maps.Keys(t.Subjects)) {
		title := "\n" + subject + "\n"
		for _, row := range t.Subjects[subject] {
			if row.Minors != 0 {
				fmt.Fprintf(&text, "%s%s\t%s\t%s\n", title, row.Item, row.Fact, row.Minors.Compact())
				title = ""
			}
		}
	}
	return text.String()
}
