package explain

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
)

var scopes = map[changes.Scope]string{
	changes.Some: "manifests show it", changes.Everyone: "everyone", changes.Cluster: "only the cluster can tell", changes.Nobody: "nobody",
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
