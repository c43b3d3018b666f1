package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/engine/check"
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
		rows = append(rows, []string{Printable(strings.TrimSpace(row.Subject.String()))})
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

func writeUpgrade(w io.Writer, upgrade check.Upgrade) error {
	if len(upgrade.Of) > 0 {
		fmt.Fprintf(w, "In %s:\n", Printable(some(upgrade.Of)))
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range upgradeRows(upgrade) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	fmt.Fprintln(table)
	return table.Flush()
}
