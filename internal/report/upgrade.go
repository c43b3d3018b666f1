package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/check"
)

// writeUpgrade writes the table of EnvoyFilters by Istio version, if it has rows.
func writeUpgrade(w io.Writer, upgrade check.Upgrade) error {
	if len(upgrade.Filters) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "EnvoyFilter")
	for _, column := range upgrade.Columns {
		fmt.Fprint(table, "\t", column.Minors)
	}
	for i, filter := range upgrade.Filters {
		fmt.Fprint(table, "\n", Printable(strings.TrimPrefix(filter.Namespace+"/"+filter.Name, "/")))
		for _, column := range upgrade.Columns {
			fmt.Fprint(table, "\t", column.Verdicts[i])
		}
	}
	fmt.Fprint(table, "\n\n")
	return table.Flush()
}
