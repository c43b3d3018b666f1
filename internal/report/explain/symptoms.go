package explain

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ErrNoMatch is the answer to an error that no rule knows.
var ErrNoMatch = errors.New(`no finding code is known to cause this error; "meshpatch check --istio VERSION -f DIR" may still find the fault`)

// diagnose returns the rules whose symptoms, or whose own code, the text shows. Those with more of them come first.
func diagnose(text string, entries []entry) []entry {
	// Terminals and log viewers wrap long errors.
	text = strings.Join(strings.Fields(text), " ")
	shown := map[string]int{}
	for _, e := range entries {
		for _, symptom := range append([]string{`\[` + e.Code + `\]`, `\b(error|warning) ` + e.Code + `:`}, e.Symptoms...) {
			if regexp.MustCompile("(?i)" + symptom).MatchString(text) {
				shown[e.Code]++
			}
		}
	}
	matches := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return shown[e.Code] == 0 })
	slices.SortStableFunc(matches, func(a, b entry) int { return shown[b.Code] - shown[a.Code] })
	return matches
}

const plainCheck = "meshpatch check -f DIR"

func (e entry) nextStep() string {
	if e.owner == nil {
		return plainCheck
	}
	return cmp.Or(e.owner.NextStep, plainCheck)
}

func diagnosis(matches []entry) string {
	var out strings.Builder
	if len(matches) > 1 {
		fmt.Fprintf(&out, "This error has %d possible causes.\n\n", len(matches))
	}
	var steps []string
	for _, e := range matches {
		fmt.Fprintln(&out, e.text())
		if step := e.nextStep(); !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return out.String() + "To find the place in your manifests, and the fix:\n  " + strings.Join(steps, "\n  ") + "\n"
}
