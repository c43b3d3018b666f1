package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// maxRows is how many rows of each kind a table shows. The JSON output has all.
var maxRows = map[labreport.RowKind]int{
	labreport.NewlyAllowed: 10, labreport.NewlyDenied: 10, labreport.Rerouted: 5, labreport.ChangedHeaders: 5, labreport.OtherAnswer: 3,
}

// maxAnswer is the width of an answer's cell.
const maxAnswer = 70

func where(s labreport.Source) string {
	text := cmp.Or(s.File, "unknown")
	if s.Line > 0 {
		text += fmt.Sprint(":", s.Line)
	}
	if s.Removed {
		text += " (removed)"
	}
	if s.Unproven && s.File != "" {
		text += " (one of several)"
	}
	return text
}

func cut(text string) string {
	if runes := []rune(text); len(runes) > maxAnswer {
		return string(runes[:maxAnswer-3]) + "..."
	}
	return text
}

// cells returns the head and the rows, with the request last, and how many rows of each kind are not among them.
func cells(rows []*labreport.Row) (table [][]string, omitted []string) {
	severalClusters := slices.ContainsFunc(rows, func(r *labreport.Row) bool { return r.Cluster != "" })
	severalProxies := slices.ContainsFunc(rows, func(r *labreport.Row) bool { return r.Proxy != rows[0].Proxy || r.Assumed })
	add := func(kind, cluster, proxy string, rest ...string) {
		line := []string{kind}
		if severalClusters {
			line = append(line, cluster)
		}
		if severalProxies {
			line = append(line, proxy)
		}
		table = append(table, append(line, rest...))
	}
	add("Change", "Cluster", "Proxy", "Before", "After", "Cause", "Like it", "Request")
	for _, kind := range labreport.RowKinds {
		ofKind := slices.DeleteFunc(slices.Clone(rows), func(r *labreport.Row) bool { return r.Kind != kind })
		for _, r := range ofKind[:min(len(ofKind), maxRows[kind])] {
			add(string(kind), r.Cluster, r.Proxy, cut(r.Before), cut(r.After), where(r.Source), fmt.Sprint(len(r.Like)), r.Request)
		}
		if more := len(ofKind) - maxRows[kind]; more > 0 {
			omitted = append(omitted, fmt.Sprintf("Rows of the kind %q that only the findings and -o json have: %d", kind, more))
		}
	}
	return table, omitted
}

// verdict is for a report without rows.
func verdict(r *labreport.Report) string {
	switch {
	case len(r.Access.NotReached) > 0:
		return "No request got another answer, but some changes were not reached."
	case r.Envoy == "" && len(r.ConfigDiffs) > 0:
		return "The config differs, and no request was sent."
	}
	return "No request gets another answer."
}

func leftOut(a *labreport.Access) []string {
	if a.LeftOut == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d more requests were left out; raise --max-requests to send them.", a.LeftOut)}
}

func inCluster(n labreport.NotReached) string {
	return strings.TrimPrefix(n.Cluster+": "+n.Message, ": ")
}

// Text returns the table and what was not reached, for a terminal.
func Text(r *labreport.Report) string {
	var text strings.Builder
	table, notes := cells(r.Access.Rows)
	if len(table) == 1 {
		table, notes = nil, []string{verdict(r)}
	}
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range table {
		for i := range line {
			line[i] = strings.Join(strings.Fields(report.Printable(line[i])), " ")
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(line, "\t")) // a Builder takes all
	}
	_ = aligned.Flush()
	for _, n := range r.Access.NotReached {
		notes = append(notes, "not reached: "+where(n.Source)+": "+inCluster(n))
	}
	for _, note := range append(notes, leftOut(r.Access)...) {
		text.WriteString(report.Printable(note) + "\n")
	}
	return text.String()
}

// Markdown returns the same for a pull request, with the other errors and warnings and what the lab assumed.
func Markdown(r *labreport.Report, others []labreport.Finding) string {
	var text strings.Builder
	text.WriteString("## Who gets in now\n\n")
	table, notes := cells(r.Access.Rows)
	if len(table) == 1 {
		table, notes = nil, []string{verdict(r)}
	}
	for i, line := range table {
		for k := range line {
			if i > 0 && k == len(line)-1 {
				line[k] = report.MarkdownCode(line[k])
			} else {
				line[k] = report.MarkdownText(line[k])
			}
		}
		text.WriteString("| " + strings.Join(line, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(line)) + "|\n")
		}
	}
	for _, note := range append(notes, leftOut(r.Access)...) {
		text.WriteString("\n" + report.MarkdownText(note) + "\n")
	}
	list := func(opening, closing string, items []string) {
		if len(items) == 0 {
			return
		}
		text.WriteString("\n" + opening + "\n\n")
		for _, item := range items {
			text.WriteString("- " + report.MarkdownText(item) + "\n")
		}
		text.WriteString(closing)
	}
	var unreached, problems []string
	for _, n := range r.Access.NotReached {
		unreached = append(unreached, where(n.Source)+": "+inCluster(n))
	}
	for _, f := range others {
		problems = append(problems, strings.TrimPrefix(where(labreport.Source{File: f.File, Line: f.Line})+": ", "unknown: ")+f.Severity+": "+f.Message)
	}
	list("### Not reached", "", unreached)
	list("### Other findings", "", problems)
	list(fmt.Sprintf("<details><summary>%s, on the config of Istio %s</summary>", report.Count(len(r.Cases), "request"), r.Istio), "\n</details>\n", r.StandIns)
	return text.String()
}
