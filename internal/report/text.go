package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/check"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Text writes findings for people.
type Text struct {
	Colour bool
	// InputFlags follows each command that fixes a fault, such as "-f manifests".
	InputFlags string
	// InPlace is true if the input is files, which a fix can rewrite.
	InPlace bool
	// Upgrade goes before the count.
	Upgrade check.Upgrade
}

var severityColours = map[fn.Severity]string{fn.Error: "1;31", fn.Warning: "1;33", fn.Info: "32"}

func (t Text) paint(colour, text string) string {
	if !t.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// Lines writes one line for each finding, in the form that editors link to.
func (t Text) Lines(w io.Writer, findings fn.Findings) error {
	out := bufio.NewWriter(w)
	for _, f := range findings {
		first, rest, _ := strings.Cut(body(f.Text(), "    "), "\n")
		fmt.Fprintf(out, "%s%s: %s%s [%s]\n%s",
			place(f), t.paint(severityColours[f.Severity], string(f.Severity)), subject(f), first, f.Rule.Code, rest)
		if f.Fix != nil {
			fmt.Fprintf(out, "    fix: %s\n", t.fix(f, "    "))
		}
	}
	return out.Flush()
}

// maxPlaces is how many places of one code Grouped lists.
const maxPlaces = 20

// Grouped writes the findings by code, errors first, each code with its effect and its fix, and ends with a count.
func (t Text) Grouped(w io.Writer, findings fn.Findings, coverage check.Coverage) error {
	out := bufio.NewWriter(w)
	for _, group := range groups(findings) {
		first := group[0]
		fmt.Fprintf(out, "%s: %s\n", t.paint(severityColours[first.Severity], string(first.Severity)+" "+first.Rule.Code), first.Rule.Summary)
		for _, f := range group[:min(len(group), maxPlaces)] {
			fmt.Fprintf(out, "  %s%s%s", place(f), subject(f), body(f.Text(), "      "))
		}
		if len(group) > maxPlaces {
			fmt.Fprintf(out, "  and %d more; --results json lists them all\n", len(group)-maxPlaces)
		}
		if first.Rule.Effect != "" {
			fmt.Fprintf(out, "  %s %s\n", t.paint("1", "On the cluster:"), first.Rule.Effect)
		}
		for _, fix := range t.fixes(group) {
			fmt.Fprintf(out, "  %s %s\n", t.paint("1", "Fix:"), fix)
		}
		fmt.Fprintln(out)
	}
	if len(t.Upgrade.Filters) > 0 && coverage.UnrenderedFiles > 0 {
		fmt.Fprintln(out, "This table shows each EnvoyFilter before any kustomize patch, and none from a Helm template.")
	}
	if err := writeUpgrade(out, t.Upgrade); err != nil {
		return err
	}
	fmt.Fprintln(out, tally(findings, coverage))
	return out.Flush()
}

func groups(findings fn.Findings) []fn.Findings {
	var all []fn.Findings
	for _, f := range findings {
		i := slices.IndexFunc(all, func(group fn.Findings) bool { return group[0].Rule == f.Rule && group[0].Severity == f.Severity })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], f)
	}
	slices.SortStableFunc(all, func(a, b fn.Findings) int { return cmp.Compare(a[0].Severity, b[0].Severity) })
	return all
}

// fixes returns each distinct command, and the rule's advice if some finding has none.
func (t Text) fixes(group fn.Findings) []string {
	var fixes []string
	seen := map[string]bool{"": true}
	for _, f := range group {
		fix := f.Rule.Advice
		if f.Fix != nil {
			fix = t.fix(f, "  ")
		}
		if !seen[fix] {
			fixes, seen[fix] = append(fixes, fix), true
		}
	}
	return fixes[:min(len(fixes), maxPlaces)]
}

// Count returns a number with its noun.
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprint(number, " ", noun)
}

func place(f *fn.Finding) string {
	if f.Resource == nil || f.Resource.Path() == "" {
		return ""
	}
	return Printable(f.String()) + ": "
}

func subject(f *fn.Finding) string {
	switch {
	case f.Resource == nil || f.Subject.String() == "":
		return ""
	case f.Field == "":
		return Printable(f.Subject.String()) + ": "
	}
	return Printable(f.Subject.String()+": "+f.Field) + ": "
}

// body indents the further lines of a message, such as a block to paste.
func body(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n"+indent) + "\n"
}

// Printable keeps control characters in a manifest from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' && r != '\t' || r >= 0x7F && r <= 0x9F {
			return '\uFFFD'
		}
		return r
	}, text)
}
