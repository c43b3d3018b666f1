package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
)

func byCode(rules fn.Rules) fn.Rules {
	return slices.SortedFunc(slices.Values(rules), func(a, b *fn.Rule) int { return cmp.Compare(a.Code, b.Code) })
}

func severity(rule *fn.Rule) string {
	if rule.Unfixed == "" {
		return string(rule.Severity)
	}
	return fmt.Sprintf("%s under check, fixed by run", rule.Unfixed)
}

// text is the rule for a terminal.
func (e entry) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s (%s)\n", e.Code, severity(e.Rule))
	paragraph := func(label, text string) {
		if text != "" {
			fmt.Fprintln(&out, wrap(label+text, "  "))
		}
	}
	paragraph("", e.Summary)
	paragraph("On the cluster: ", e.Effect)
	paragraph("What to do: ", e.Advice)
	if e.function != nil {
		paragraph("More: ", "meshpatch explain "+e.function.Name())
	}
	return out.String()
}

const findingsIntro = `# Finding codes

<!-- Generated from the rules in the source by "make generate". -->

Codes are stable. ` + "`meshpatch explain CODE`" + ` prints one, and [check](check.md#ignoring-a-code) can ignore any.
An error fails the run, a warning fails it under ` + "`--strict`" + `, and info records a change.
`

// Markdown returns the page that lists every code.
func (m Manual) Markdown() string {
	var out strings.Builder
	out.WriteString(findingsIntro)
	table := func(title string, rules fn.Rules) {
		fmt.Fprintf(&out, "\n## %s\n\n| Code | Severity | Meaning | On the cluster | What to do |\n|---|---|---|---|---|\n", title)
		for _, rule := range byCode(rules) {
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s |\n", rule.Code, severity(rule), cell(rule.Summary), cell(rule.Effect), cell(rule.Advice))
		}
	}
	for _, definition := range m.Definitions {
		table(fmt.Sprintf("[%s](%s)", definition.Kind, definition.DocsPage()), *definition.Rules)
	}
	table("Any function", fn.SharedRules)
	return out.String()
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ").Replace
