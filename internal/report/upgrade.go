package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// upgradeRows returns the cells of the table of resources by Istio version, the heading first.
func upgradeRows(upgrade check.Upgrade) [][]string {
	const usualKind = "EnvoyFilter"
	rows := [][]string{{usualKind}}
	mixed := slices.ContainsFunc(upgrade.Rows, func(row check.Row) bool { return row.Subject.Kind != usualKind })
	for _, row := range upgrade.Rows {
		if mixed {
			rows[0][0] = "Resource"
		} else {
			row.Subject.Kind = ""
		}
		rows = append(rows, []string{Printable(strings.TrimSuffix(strings.TrimSpace(row.Subject.String())+": "+row.Setting, ": "))})
	}
	for _, column := range upgrade.Columns {
		rows[0] = append(rows[0], column.Minors.String())
		for i, verdict := range column.Verdicts {
			rows[i+1] = append(rows[i+1], verdict.String())
		}
	}
	if slices.ContainsFunc(upgrade.Rows, func(row check.Row) bool { return len(row.APIs) > 0 }) {
		rows[0] = append(rows[0], "Istio's own API")
		for i, row := range upgrade.Rows {
			rows[i+1] = append(rows[i+1], cmp.Or(strings.Join(row.APIs, ", "), "-"))
		}
	}
	return rows
}

func writeUpgrade(w io.Writer, upgrade check.Upgrade) {
	if len(upgrade.Rows) == 0 {
		return
	}
	if len(upgrade.Of) > 0 {
		fmt.Fprintf(w, "In %s:\n", Printable(some(upgrade.Of)))
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range upgradeRows(upgrade) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	fmt.Fprintln(table)
	_ = table.Flush() // It writes to memory.
}

func countNotes(upgrades []check.Upgrade) map[match.Answer]int {
	count := map[match.Answer]int{}
	for _, answer := range check.NotesOf(upgrades...) {
		count[answer]++
	}
	return count
}

// notesLine counts the upgrade notes with and without a finding, or is "". The tally counts those that were not checked.
func notesLine(upgrades []check.Upgrade) string {
	count := countNotes(upgrades)
	if len(count) == 0 {
		return ""
	}
	line := fmt.Sprintf("Upgrade notes for Istio %s: %d answered, %d not applicable", spanOf(upgrades), count[match.Yes], count[match.No])
	if spanOf(upgrades).First < changes.FirstWithNotes-1 {
		line += fmt.Sprintf(". Those before %s are not known", changes.FirstWithNotes)
	}
	return line + "."
}

// spanOf returns the range that holds those of the tables, of which there is at least one.
func spanOf(upgrades []check.Upgrade) istio.Range {
	span := upgrades[0].Columns[0].Minors
	for _, upgrade := range upgrades {
		span.First = min(span.First, upgrade.Columns[0].Minors.First)
		span.Last = max(span.Last, upgrade.Columns[len(upgrade.Columns)-1].Minors.Last)
	}
	return span
}
