package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/engine/check"
)

// upgradeRows returns the cells of the table of EnvoyFilters by Istio version, the heading first.
func upgradeRows(upgrade check.Upgrade) [][]string {
	rows := [][]string{{"EnvoyFilter"}}
	for _, filter := range upgrade.Filters {
		rows = append(rows, []string{Printable(strings.TrimPrefix(filter.Namespace+"/"+filter.Name, "/"))})
	}
	for _, column := range upgrade.Columns {
		rows[0] = append(rows[0], column.Minors.String())
		for i, verdict := range column.Verdicts {
			rows[i+1] = append(rows[i+1], verdict.String())
		}
	}
	if len(upgrade.APIs) > 0 {
		rows[0] = append(rows[0], "Istio's own API")
		for i, filter := range upgrade.Filters {
			rows[i+1] = append(rows[i+1], cmp.Or(strings.Join(upgrade.APIs[filter], ", "), "-"))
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
