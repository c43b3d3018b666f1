package explain

import (
	"cmp"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

func byCode(rules fn.Rules) fn.Rules {
	return slices.SortedFunc(slices.Values(rules), func(a, b *fn.Rule) int { return cmp.Compare(a.Code, b.Code) })
}

// severity lists every severity that a code is printed with.
func severity(rule *fn.Rule) string {
	text := string(rule.Severity)
	if rule.Unfixed != "" {
		text = fmt.Sprintf("%s under check, %s once fixed", rule.Unfixed, rule.Severity)
	}
	if rule.UnderCheck == fn.Warning {
		text += "; warning under `check`"
	}
	for _, variant := range rule.Variants {
		text += fmt.Sprintf("; %s %s", cmp.Or(variant.UnderCheck, variant.Severity), variant.When)
	}
	return text
}

// text is the rule for a terminal.
func (e entry) text() string {
	text := fmt.Sprintf("%s (%s)\n", e.Code, severity(e.Rule)) + paragraph("", e.Summary) + paragraph("", e.Effect) +
		paragraph("Fix: ", e.Advice) + paragraph("Istio: ", e.Versions) + paragraph("Source: ", e.Source)
	if e.owner != nil {
		text += paragraph("More: ", "meshpatch explain "+e.owner.Name())
	}
	return text
}

// paragraph is "" if there is no text.
func paragraph(label, text string) string {
	if text == "" {
		return ""
	}
	return wrap(label+text, "  ")
}

// changeText is a change for a terminal.
func changeText(c *changes.Change) string {
	text := c.ID + " (a change in Istio)\n"
	if c.Minor != 0 {
		text = fmt.Sprintf("%s (a change in Istio %s)\n", c.ID, c.Minor)
	}
	return text + paragraph("What changes: ", c.Harm) + paragraph("Fix: ", c.Remedy) + paragraph("Opt-out: ", upgrade.SpellOut(c.OptOuts)) +
		paragraph("Source: ", c.Source) + paragraph("More: ", "meshpatch explain upgrade")
}
