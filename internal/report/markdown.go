package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
)

// maxMarkdownBytes leaves room below the 65,536 characters that GitHub takes in a comment.
const maxMarkdownBytes = 60_000

// Markdown writes the summary of a pull request: the count, the upgrade table of each cluster, the steps of the upgrade,
// and the other findings folded by cause.
func (t Text) Markdown(findings fn.Findings) string {
	t.Colour, t.Width = false, 0
	count := fmt.Sprintf("%s, %s and %s.",
		Count(findings.Count(fn.Error), "error"), Count(findings.Count(fn.Warning), "warning"), Count(findings.Count(fn.Info), "note"))
	if t.Coverage != nil {
		count = t.tally(findings)
	}
	parts := []string{"## meshpatch\n\n" + literal(count) + "\n\n"}
	for _, upgrade := range t.Upgrades {
		if len(upgrade.Rows) > 0 {
			parts = append(parts, markdownTable(upgrade))
		}
	}
	steps, findings := t.plan(findings)
	parts = append(parts, steps...)
	for _, group := range groups(findings) {
		parts = append(parts, t.markdownGroup(group))
	}
	out, omitted := &strings.Builder{}, 0
	for _, part := range parts {
		if out.Len()+len(part) > maxMarkdownBytes {
			omitted++
			continue
		}
		fmt.Fprint(out, part)
	}
	if omitted > 0 {
		fmt.Fprintf(out, "%s did not fit here. `--results text` has them.\n", Count(omitted, "more section"))
	}
	return out.String()
}

func markdownTable(upgrade check.Upgrade) string {
	var out strings.Builder
	if len(upgrade.Of) > 0 {
		fmt.Fprintf(&out, "### %s\n\n", code(some(upgrade.Of)))
	}
	rows := upgradeRows(upgrade)
	for i, row := range rows {
		for j, cell := range row {
			if i > 0 && j == 0 {
				cell = code(cell)
			} else if i > 0 && cell != fn.Works.String() {
				cell = "**" + cell + "**"
			}
			fmt.Fprintf(&out, "| %s ", cell)
		}
		if out.WriteString("|\n"); i == 0 {
			out.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
	return out.String() + "\n"
}

func (t Text) markdownGroup(group fn.Findings) string {
	var out strings.Builder
	rule, open := group[0].Rule, ""
	if group[0].Severity == fn.Error {
		open = " open"
	}
	fmt.Fprintf(&out, "<details%s><summary><b>%s</b> <code>%s</code> (%d): %s</summary>\n\n",
		open, group[0].Severity, rule.Code, len(group), html.EscapeString(strings.ReplaceAll(rule.Summary, "`", "")))
	out.WriteString(markdownPlaces(group))
	if rule.Effect != "" {
		fmt.Fprintf(&out, "**Effect:** %s\n\n", rule.Effect)
	}
	if rule.Advice != "" && slices.ContainsFunc(group, func(f *fn.Finding) bool { return f.Fix == nil }) {
		fmt.Fprintf(&out, "**Fix:** %s\n\n", rule.Advice)
	}
	var commands []string
	for _, f := range group {
		if f.Fix != nil && len(commands) < placesOfOnlyCode {
			commands = lists.AppendNew(commands, t.fix(f, ""))
		}
	}
	if len(commands) > 0 {
		out.WriteString(fenced(strings.Join(commands, "")))
	}
	return out.String() + "</details>\n\n"
}

// markdownPlaces puts the messages, which quote the input, where Markdown, links and mentions have no effect.
func markdownPlaces(group fn.Findings) string {
	var places strings.Builder
	for _, f := range group[:min(len(group), placesOfOnlyCode)] {
		if heading := strings.TrimSuffix(place(f)+subject(f, true), ": "); heading != "" {
			fmt.Fprintln(&places, heading)
		}
		places.WriteString(Text{Width: LogWidth}.message(f.Text()+scope(f), "    ", "    "))
	}
	if len(group) > placesOfOnlyCode {
		fmt.Fprintf(&places, "and %d more\n", len(group)-placesOfOnlyCode)
	}
	return fenced(places.String())
}

// fenced returns a code block whose fence is longer than any row of backticks in the text.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "text\n" + text + fence + "\n\n"
}

// code shows one line of a user's text, also in a table. GitHub makes no link or mention inside the element.
func code(text string) string { return "<code>" + escapeExcept(text, " -./") + "</code>" }

// literal shows a sentence of our own that may hold characters which Markdown reads.
func literal(text string) string { return escapeExcept(text, " -./,;:") }

func escapeExcept(text, plain string) string {
	var out strings.Builder
	for _, c := range Printable(text) {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(plain, c) {
			out.WriteRune(c)
		} else {
			fmt.Fprintf(&out, "&#%d;", c)
		}
	}
	return out.String()
}

// MarkdownText gives a text that stays text on one line of Markdown, also in a table.
func MarkdownText(text string) string {
	return literal(strings.Join(strings.Fields(Printable(text)), " "))
}

// MarkdownCode is MarkdownText in a fixed-width font.
func MarkdownCode(text string) string {
	return code(strings.Join(strings.Fields(Printable(text)), " "))
}
