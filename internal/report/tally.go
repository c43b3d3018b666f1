package report

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// tally is the last line of check. It says "No problems" only if everything was checked.
func (t Text) tally(findings fn.Findings) string {
	coverage := *t.Coverage
	resources, gaps := Count(coverage.Resources, "resource"), unchecked(coverage)
	if notes := countNotes(t.Upgrades)[match.Unknown]; notes > 0 {
		gaps = append(gaps, wereNotChecked(notes, "upgrade note")+": the install is not in the input.")
	}
	if coverage.Units > 0 && coverage.Units+coverage.UnrenderedUnits > 1 {
		resources += " of " + Count(coverage.Units, "unit")
	}
	if len(findings.Problems()) == 0 && len(gaps) == 0 {
		return "No problems in " + resources + "."
	}
	text := fmt.Sprintf("%s and %s in %s.", Count(findings.Count(fn.Error), "error"), Count(findings.Count(fn.Warning), "warning"), resources)
	if fixable := len(lists.Filter(findings, func(f *fn.Finding) bool { return f.Fix != nil })); fixable > 0 {
		text += fmt.Sprintf(" meshpatch can fix %d; check --suggest prints the config.", fixable)
	}
	return strings.Join(append([]string{text}, gaps...), " ")
}

func unchecked(c check.Coverage) []string {
	var gaps []string
	ifAny := func(count int, gap string) {
		if count > 0 {
			gaps = append(gaps, gap)
		}
	}
	files, advice := "kustomize or Helm file", ": render first."
	if c.Units+c.UnrenderedUnits > 0 {
		files, advice = "other file", "."
	}
	ifAny(c.UnrenderedUnits, Count(c.UnrenderedUnits, "unit")+" could not be rendered.")
	ifAny(c.PartialUnits, Count(c.PartialUnits, "unit")+" could be rendered only in part.")
	ifAny(c.Downloads, "--download fetches "+Count(c.Downloads, "remote part")+".")
	ifAny(c.OldErrors+c.OldWarnings, "Not shown, since they are not new: "+Count(c.OldErrors, "error")+" and "+Count(c.OldWarnings, "warning")+".")
	if c.UnreadablePast != "" {
		gaps = append(gaps, "All count as new, since the earlier tree cannot be read: "+Printable(secret.Hide(c.UnreadablePast))+".")
	}
	ifAny(len(c.Only), "Only "+strings.Join(c.Only, ", ")+" is reported.")
	ifAny(c.UnrenderedFiles, wereNotChecked(c.UnrenderedFiles, files)+advice)
	ifAny(c.UncheckedEnvoyFilters, wereNotChecked(c.UncheckedEnvoyFilters, "EnvoyFilter")+": add --istio VERSION.")
	return gaps
}

func wereNotChecked(number int, noun string) string {
	if number == 1 {
		return Count(number, noun) + " was not checked"
	}
	return Count(number, noun) + " were not checked"
}
