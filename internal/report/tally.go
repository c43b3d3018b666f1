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

func unchecked(coverage check.Coverage) []string {
	var gaps []string
	if coverage.UnrenderedUnits > 0 {
		gaps = append(gaps, Count(coverage.UnrenderedUnits, "unit")+" could not be rendered.")
	}
	if coverage.PartialUnits > 0 {
		gaps = append(gaps, Count(coverage.PartialUnits, "unit")+" could be rendered only in part.")
	}
	if coverage.Downloads > 0 {
		gaps = append(gaps, "--download fetches "+Count(coverage.Downloads, "remote part")+".")
	}
	if coverage.OldErrors+coverage.OldWarnings > 0 {
		gaps = append(gaps, fmt.Sprintf("Not shown, since they are not new: %s and %s.",
			Count(coverage.OldErrors, "error"), Count(coverage.OldWarnings, "warning")))
	}
	if coverage.UnreadablePast != "" {
		gaps = append(gaps, "All count as new, since the earlier tree cannot be read: "+Printable(secret.Hide(coverage.UnreadablePast))+".")
	}
	if len(coverage.Only) > 0 {
		gaps = append(gaps, "Only "+strings.Join(coverage.Only, ", ")+" is reported.")
	}
	if coverage.UnrenderedFiles > 0 {
		noun, advice := "kustomize or Helm file", ": render first."
		if coverage.Units+coverage.UnrenderedUnits > 0 {
			noun, advice = "other file", "."
		}
		gaps = append(gaps, wereNotChecked(coverage.UnrenderedFiles, noun)+advice)
	}
	if coverage.UncheckedEnvoyFilters > 0 {
		gaps = append(gaps, wereNotChecked(coverage.UncheckedEnvoyFilters, "EnvoyFilter")+": add --istio VERSION.")
	}
	return gaps
}

func wereNotChecked(number int, noun string) string {
	if number == 1 {
		return Count(number, noun) + " was not checked"
	}
	return Count(number, noun) + " were not checked"
}
