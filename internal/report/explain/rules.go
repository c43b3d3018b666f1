package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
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
	var out strings.Builder
	paragraph := func(label, text string) {
		if text != "" {
			fmt.Fprintln(&out, wrap(label+text, "  "))
		}
	}
	fmt.Fprintf(&out, "%s (%s)\n", e.Code, severity(e.Rule))
	paragraph("", e.Summary)
	paragraph("", e.Effect)
	paragraph("Fix: ", e.Advice)
	paragraph("Istio: ", e.Versions)
	paragraph("Source: ", e.Source)
	if e.owner != nil {
		paragraph("More: ", "meshpatch explain "+e.owner.Name())
	}
	return out.String()
}

func optOutsOf(c *changes.Change) string {
	var texts []string
	for _, o := range c.OptOuts {
		text := o.String()
		if minors := o.Minors(); !minors.Has(istio.Newest) {
			text += " (read up to " + minors.Last().String() + ")"
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

// changeText is a change for a terminal.
func changeText(c *changes.Change) string {
	text := c.ID + " (a change in Istio)\n"
	if c.Minor != 0 {
		text = fmt.Sprintf("%s (a change in Istio %s)\n", c.ID, c.Minor)
	}
	for _, part := range [][2]string{{"What changes", c.Harm}, {"Fix", c.Remedy}, {"Opt-out", optOutsOf(c)}, {"Source", c.Source}} {
		if part[1] != "" {
			text += wrap(part[0]+": "+part[1], "  ") + "\n"
		}
	}
	return text + "  More: meshpatch explain upgrade\n"
}
