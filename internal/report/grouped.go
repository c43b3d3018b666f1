package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
)

// How many places of one code Grouped lists.
const (
	placesOfOnlyCode     = 20
	placesOfEachCode     = 5
	placesOfHousekeeping = 2
)

// Grouped writes the findings by code, each with its places, its effect and its fix, and ends with a count.
// Errors come first, and within a severity what can break traffic or auth.
func (t Text) Grouped(findings fn.Findings) string {
	out := &strings.Builder{}
	t.secrets = secrets{}
	all := t.secrets.groups(findings)
	for _, group := range all {
		t.writeGroup(out, group, len(all) == 1)
	}
	hasRows := slices.ContainsFunc(t.Upgrades, func(upgrade check.Upgrade) bool { return len(upgrade.Rows) > 0 })
	if hasRows && t.Coverage.UnrenderedFiles > 0 && t.Coverage.Units == 0 {
		fmt.Fprintln(out, "This table shows each EnvoyFilter before any kustomize patch, and none from a Helm template.")
	}
	for _, upgrade := range t.Upgrades {
		writeUpgrade(out, upgrade)
	}
	if line := notesLine(t.Upgrades); line != "" {
		fmt.Fprint(out, Wrap(line, t.Width, "", ""))
	}
	return out.String() + Wrap(t.tally(findings), t.Width, "", "")
}

func (t Text) writeGroup(out io.Writer, group fn.Findings, alone bool) {
	rule, severity := group[0].Rule, group[0].Severity
	fmt.Fprint(out, t.labelled(severityColours[severity], "", fmt.Sprintf("%s %s:", severity, rule.Code), rule.Summary))
	shown, rest := placesOfEachCode, "--only "+rule.Code+" shows more"
	if alone {
		shown, rest = placesOfOnlyCode, "--results json lists them all"
	} else if group[0].Topic.Housekeeping() || severity == fn.Info {
		shown = placesOfHousekeeping
	}
	listed := firstPlaces(group, shown)
	for _, f := range listed {
		t.writePlace(out, f)
	}
	if len(group) > len(listed) {
		fmt.Fprintf(out, "  and %d more (%s)\n", len(group)-len(listed), rest)
	}
	if rule.Effect != "" && severity != fn.Info {
		fmt.Fprint(out, t.labelled("1", "  ", "Effect:", rule.Effect))
	}
	fmt.Fprint(out, strings.Join(t.fixes(group), ""))
	if rule.Source != "" {
		fmt.Fprintf(out, "  %s %s\n", t.paint("1", "Source:"), rule.Source)
	}
	fmt.Fprintln(out)
}

// firstPlaces returns the first findings of a group and, since each change of Istio's needs its own answer, the first of each other change.
func firstPlaces(group fn.Findings, count int) fn.Findings {
	// One more place takes no more room than saying that there is one.
	if len(group) <= count+1 {
		return group
	}
	var listed fn.Findings
	seen := map[string]bool{"": true}
	for i, f := range group {
		if i < count || !seen[f.IstioChange] || f.IstioChange != "" && f.Resource == nil {
			listed = append(listed, f)
		}
		seen[f.IstioChange] = true
	}
	return listed
}

// writePlace names the field once: by its line if that can be shown, and else by its path.
func (t Text) writePlace(out io.Writer, f *fn.Finding) {
	var excerpt string
	if f.Severity != fn.Info {
		excerpt = t.excerpt(f, "    ")
	}
	file, resource := place(f), subject(f, excerpt == "" && f.Severity != fn.Info)
	heading := file + resource
	if t.Width > 0 && len(heading) > t.Width && file != "" && resource != "" {
		heading = strings.TrimSpace(file) + "\n    " + resource
	}
	if heading == "" {
		fmt.Fprint(out, t.message(f.Text()+scope(f), "  ", "    "))
		return
	}
	fmt.Fprint(out, "  ", strings.TrimSuffix(heading, ": "), "\n", excerpt, t.message(f.Text()+scope(f), "    ", "    "))
}

func groups(findings fn.Findings) []fn.Findings { return secrets{}.groups(findings) }

func (s secrets) groups(findings fn.Findings) []fn.Findings {
	all := lists.GroupBy(inReadingOrder(s.hideIn(findings)), func(f *fn.Finding) string { return f.Rule.Code + " " + string(f.Severity) })
	severities := []fn.Severity{fn.Error, fn.Warning, fn.Info}
	slices.SortStableFunc(all, func(a, b fn.Findings) int {
		return cmp.Or(slices.Index(severities, a[0].Severity)-slices.Index(severities, b[0].Severity), authFirst(a[0], b[0]),
			slices.Index(fn.Topics, a[0].Topic)-slices.Index(fn.Topics, b[0].Topic))
	})
	return all
}

// inReadingOrder puts faults in auth filters first, keeps the order of the files, and goes down each file.
func inReadingOrder(findings fn.Findings) fn.Findings {
	type position struct{ file, line int }
	files, at := map[string]int{}, map[*fn.Finding]position{}
	for _, f := range findings {
		origin := f.Origin()
		if _, seen := files[origin.Path]; !seen {
			files[origin.Path] = len(files)
		}
		at[f] = position{files[origin.Path], origin.Line}
	}
	return slices.SortedStableFunc(slices.Values(findings), func(a, b *fn.Finding) int {
		return cmp.Or(authFirst(a, b), at[a].file-at[b].file, at[a].line-at[b].line)
	})
}

func authFirst(a, b *fn.Finding) int {
	switch {
	case a.AboutAuth == b.AboutAuth:
		return 0
	case a.AboutAuth:
		return -1
	}
	return 1
}

// fixes returns each distinct command, and the rule's advice if some finding has none.
func (t Text) fixes(group fn.Findings) []string {
	var fixes []string
	for _, f := range group {
		var fix string
		switch {
		case f.Fix != nil:
			fix = t.fix(f, "  ")
		case f.Try != nil:
			fix = t.command("  ", "Try:", t.commandFor(*f.Try)+" --diff")
		case f.Severity == fn.Info, f.Resource != nil && f.Resource.Source().Remedy != "":
			// The message has said what to do.
		case f.Rule.Advice != "":
			fix = t.labelled("1", "  ", "Fix:", f.Rule.Advice)
		}
		if fix != "" && len(fixes) < placesOfOnlyCode {
			fixes = lists.AppendNew(fixes, fix)
		}
	}
	return fixes
}
