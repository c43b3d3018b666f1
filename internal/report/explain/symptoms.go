package explain

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/report"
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
	for _, e := range matches {
		fmt.Fprintln(&out, e.text())
	}
	steps := lists.Unique(lists.Map(matches, entry.nextStep))
	return out.String() + "To find the place in your manifests, and the fix:\n  " + strings.Join(steps, "\n  ") + "\n"
}

// recognize returns the messages that the text shows. A response flag counts only if no words do, since it says less.
func recognize(text string) []message {
	text = strings.Join(strings.Fields(text), " ")
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(` ,"'=:;[]()`, r) })
	var byWords, byFlag []message
	for _, m := range messages {
		if regexp.MustCompile("(?i)" + m.pattern).MatchString(text) {
			byWords = append(byWords, m)
		} else if slices.ContainsFunc(strings.Fields(m.flags), func(flag string) bool { return slices.Contains(words, flag) }) {
			byFlag = append(byFlag, m)
		}
	}
	if len(byWords) > 0 {
		return byWords
	}
	return byFlag
}

func (m message) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\nLikely causes:\n", wrap(m.meaning, ""))
	for _, c := range m.causes {
		text := c.text
		if c.codes != "" {
			text += " [" + strings.ReplaceAll(c.codes, " ", "] [") + "]"
		}
		out.WriteString(report.Wrap(text, report.LogWidth, "  - ", "    "))
	}
	return out.String() + "\nTo tell them apart:\n  " + strings.Join(m.commands, "\n  ") + "\n"
}

// answer explains the messages, and then each rule with that symptom that they do not name.
func answer(known []message, matches []entry) string {
	parts := lists.Map(known, message.text)
	named := strings.Join(parts, "")
	matches = slices.DeleteFunc(matches, func(e entry) bool { return strings.Contains(named, "["+e.Code+"]") })
	if len(matches) > 0 {
		parts = append(parts, diagnosis(matches))
	}
	return strings.Join(parts, "\n")
}
