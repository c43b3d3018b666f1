package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// Description gives a table for each cluster. It lists a few of the units that were not checked whole, and counts the rest.
func Description(d engine.Description) string {
	var text strings.Builder
	for i, c := range d.Clusters {
		if i > 0 {
			text.WriteString("\n")
		}
		switch {
		case c.Name != "":
			fmt.Fprintf(&text, "Cluster %s\n", Printable(c.Name))
		case len(d.Clusters) > 1:
			text.WriteString("In no known cluster\n")
		}
		describeCluster(&text, c)
	}
	return text.String()
}

func describeCluster(text *strings.Builder, c *engine.ClusterDescription) {
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	row := func(kind, name, detail string, at engine.Declaration) {
		place := at.File
		if at.Line > 0 {
			place += fmt.Sprint(":", at.Line)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", kind, cell(name), cell(detail), cell(place))
	}
	if c.Given != "" {
		row("Istio", c.Given, "given", engine.Declaration{File: unit.SettingsFile})
	}
	for _, in := range c.Istio {
		detail := "revision " + in.Revision + " in " + cmp.Or(in.Namespace, "no namespace")
		if len(in.Tags) > 0 {
			detail += ", tagged " + strings.Join(in.Tags, " and ")
		}
		if in.Assumed {
			detail += ", assumed"
		}
		row("Istio", cmp.Or(in.Version, in.Range, "unknown version"), detail, in.Declaration)
	}
	for _, chart := range c.Charts {
		row("chart", chart.Chart+" "+chart.Version, "release "+strings.TrimPrefix(chart.Namespace+"/"+chart.Release, "/"), chart.Declaration)
	}
	for _, g := range c.Gateways {
		row("gateway", strings.TrimPrefix(g.Namespace+"/"+g.Name, "/"), fmt.Sprint(g.Role, ", ", match.Labels(g.Selector)), g.Declaration)
	}
	_ = table.Flush() // It writes to memory.
	if len(c.Istio) == 0 && c.Given == "" {
		text.WriteString("  No Istio install was found.\n")
	}
	counts := map[unit.State]int{}
	for _, u := range c.Units {
		counts[u.State]++
	}
	var totals []string
	for _, state := range []unit.State{unit.Checked, unit.Partial, unit.Failed} {
		if counts[state] > 0 {
			totals = append(totals, fmt.Sprint(counts[state], " ", state))
		}
	}
	fmt.Fprintf(text, "  Units: %s\n", cmp.Or(strings.Join(totals, ", "), "none"))
	describeGaps(text, c.Units)
}

// describeGaps puts first the units that failed, and then those that name Istio.
func describeGaps(text *strings.Builder, units []engine.UnitDescription) {
	const most = 5
	rank := func(u engine.UnitDescription) int {
		switch {
		case u.State == unit.Failed:
			return 0
		case strings.Contains(u.Path+u.Reason, "istio"):
			return 1
		}
		return 2
	}
	gaps := slices.DeleteFunc(slices.Clone(units), func(u engine.UnitDescription) bool { return u.State == unit.Checked })
	slices.SortStableFunc(gaps, func(a, b engine.UnitDescription) int { return rank(a) - rank(b) })
	for _, u := range gaps[:min(len(gaps), most)] {
		fmt.Fprintf(text, "    %-7s  %s: %s\n", u.State, cell(u.Path), cell(u.Reason))
	}
	if len(gaps) > most {
		fmt.Fprintf(text, "    and %d more (-o json lists all)\n", len(gaps)-most)
	}
}

// cell keeps the user's text on one line of the table.
func cell(text string) string { return Printable(strings.Join(strings.Fields(text), " ")) }
