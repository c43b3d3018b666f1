package explain

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

const findingsIntro = `# Finding codes

<!-- Generated from the rules in the source by "make generate". -->

Codes are stable. ` + "`meshpatch explain CODE`" + ` prints one, and [check](check.md#ignoring-a-code) can ignore any.
An error makes the command exit with 1, a warning does so under ` + "`--strict`" + `, and info records a change or a choice.
`

// topic is a part of the page.
type topic struct {
	title string
	rules fn.Rules
}

func (m Manual) topicsOfCodes() []topic {
	var topics []topic
	for _, owner := range m.AllChecks() {
		topics = append(topics, topic{fmt.Sprintf("[%s](%s)", owner.Title, owner.Page), byCode(*owner.Rules)})
	}
	return append(topics, topic{"Any function", byCode(fn.SharedRules)})
}

// Markdown returns the page of codes: an index by topic, then a section for each code.
func (m Manual) Markdown() string {
	var index, sections strings.Builder
	for _, t := range m.topicsOfCodes() {
		var links []string
		fmt.Fprintf(&sections, "\n## %s\n", t.title)
		for _, rule := range t.rules {
			links = append(links, fmt.Sprintf("[%s](#%[1]s)", rule.Code))
			sections.WriteString(section(rule))
		}
		fmt.Fprintf(&index, "\n**%s:**\n%s\n", t.title, strings.Join(links, ",\n"))
	}
	return findingsIntro + index.String() + sections.String()
}

func section(rule *fn.Rule) string {
	text := fmt.Sprintf("\n### %s\n\n%s\n\n", rule.Code, strings.TrimSpace("**"+rule.Summary+"** "+rule.Effect))
	if rule.Advice != "" {
		text += "Fix: " + rule.Advice + "\n\n"
	}
	text += "Severity: " + severity(rule) + "."
	if rule.Versions != "" {
		text += " Istio " + rule.Versions + "."
	}
	if rule.Source != "" {
		text += " [Source](" + rule.Source + ")."
	}
	return text + "\n"
}

var scopes = map[changes.Scope]string{
	changes.Some: "manifests show it", changes.Everyone: "everyone", changes.Cluster: "only the cluster can tell", changes.Nobody: "nobody",
}

// ChangesMarkdown returns the page that lists Istio's changes.
func ChangesMarkdown() string {
	text := "# Istio's changes\n\n<!-- Generated from internal/facts/istio/changes by \"make generate\". -->\n\n" +
		"What [`check`](../upgrades.md) looks for. `meshpatch explain ID` adds the remedy and the opt-out.\n"
	for _, list := range []struct {
		title string
		all   []*changes.Change
	}{{"Upgrade notes", changes.Notes}, {"Changes without a note", changes.Unannounced}} {
		text += "\n## " + list.title + "\n\n| Istio | ID | What changes | Affects |\n|---|---|---|---|\n"
		for _, c := range list.all {
			minor := "any"
			if c.Minor != 0 {
				minor = c.Minor.String()
			}
			harm := strings.NewReplacer("*", `\*`, "_", `\_`).Replace(c.Harm)
			text += fmt.Sprintf("| %s | [`%s`](%s) | %s | %s |\n", minor, c.ID, c.Source, harm, scopes[c.Scope])
		}
	}
	return text
}
