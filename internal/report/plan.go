package report

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

// plan returns the Markdown of a step for each minor of the upgrade, and the findings that belong to no step.
func (t Text) plan(findings fn.Findings) (parts []string, rest fn.Findings) {
	if len(t.Upgrades) == 0 {
		return nil, findings
	}
	span := spanOf(t.Upgrades)
	byStep := map[istio.Minor]fn.Findings{}
	for _, f := range findings {
		if step := f.Minors.First(); f.Topic == fn.Upgrade && f.IstioChange != "" && step > span.First && step <= span.Last {
			byStep[step] = append(byStep[step], f)
		} else {
			rest = append(rest, f)
		}
	}
	parts = append(parts, fmt.Sprintf("### Upgrade from Istio %s to %s\n\n%s\n\n", span.First, span.Last, notesLine(t.Upgrades)))
	for minor := span.First + 1; minor <= min(span.Last, max(istio.Newest, span.First)+1); minor++ {
		items := append(changeItems(byStep[minor]), t.rowItems(minor, byStep[minor])...)
		switch {
		case minor > istio.Newest:
			items = []string{"This meshpatch does not know what changes from here on.\n\n"}
		case len(items) == 0:
			items = []string{"Nothing was found to do.\n\n"}
		}
		parts = append(append(parts, fmt.Sprintf("#### Step %d: Istio %s\n\n", minor-span.First, minor)), items...)
	}
	if len(rest) > 0 {
		parts = append(parts, "### Other findings\n\n")
	}
	return parts, rest
}

// changeItems gives each change a paragraph with its places. What breaks comes first.
func changeItems(findings fn.Findings) (items []string) {
	for _, group := range groups(findings) {
		for _, own := range lists.GroupBy(group, func(f *fn.Finding) string { return f.IstioChange }) {
			first := own[0]
			items = append(items, fmt.Sprintf("**%s** [`%s`](%s): %s\n\n%s",
				first.Severity, first.IstioChange, changes.Lookup(first.IstioChange).Source, first.Rule.Summary, markdownPlaces(own)))
		}
	}
	return items
}

// rowItems names the rows of the tables that fare worse on a minor than on the one before, and that no change of the step explains.
func (t Text) rowItems(minor istio.Minor, explained fn.Findings) []string {
	var lines []string
	for _, upgrade := range t.Upgrades {
		cells := upgradeRows(upgrade)
		for c, column := range upgrade.Columns {
			for i, verdict := range column.Verdicts {
				if c == 0 || column.Minors.First != minor || verdict <= upgrade.Columns[c-1].Verdicts[i] {
					continue
				}
				row := upgrade.Rows[i]
				isRow := func(f *fn.Finding) bool {
					return f.Setting == row.Setting && (f.Subject == row.Subject || f.Resource != nil && f.Subject.Kind == "")
				}
				if line := "- " + code(cells[i+1][0]) + ": " + verdict.String() + "\n"; !slices.ContainsFunc(explained, isRow) {
					lines = append(lines, line)
				}
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - placesOfOnlyCode; more > 0 {
		lines = append(lines[:placesOfOnlyCode], fmt.Sprintf("- and %d more\n", more))
	}
	return []string{"These fare worse from here on, for a reason under Other findings:\n\n" + strings.Join(lines, "") + "\n"}
}
