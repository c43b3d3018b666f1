// Package explain answers questions about functions, finding codes and other tools' errors.
package explain

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/docs"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
)

// Manual explains the functions, the checks and their rules.
type Manual struct{ fn.Catalog }

// entry is a rule with the function or check that reports it, which is nil for a shared rule.
type entry struct {
	*fn.Rule
	owner *fn.Check
}

func (m Manual) entries() []entry {
	var all []entry
	for _, owner := range m.AllChecks() {
		for _, rule := range *owner.Rules {
			all = append(all, entry{rule, owner})
		}
	}
	for _, rule := range fn.SharedRules {
		all = append(all, entry{Rule: rule})
	}
	return all
}

// pages maps each name and kind, in lower case, to its page.
func (m Manual) pages() map[string]string {
	pages := map[string]string{"pipeline": "config.md", "config": "config.md", "check": "check.md"}
	for _, owner := range m.AllChecks() {
		pages[owner.Name()], pages[strings.ToLower(owner.Title)] = owner.Page, owner.Page
	}
	return pages
}

// Answer explains a function, a code, a change of Istio's, or an error that another tool printed.
func (m Manual) Answer(question string) (string, error) {
	// A code is often pasted with the brackets that findings put around it.
	word := strings.ToLower(strings.Trim(question, "[] \t\r\n"))
	if page, found := m.pages()[word]; found {
		text, err := docs.Pages.ReadFile(page)
		return withPlainLinks(string(text), page), err
	}
	entries := m.entries()
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Code == word }); i >= 0 {
		return entries[i].text(), nil
	}
	if change := changes.Lookup(word); change != nil {
		return changeText(change), nil
	}
	if text := answer(recognize(question), diagnose(question, entries)); text != "" {
		return text, nil
	}
	if strings.ContainsAny(word, " \n") {
		return "", ErrNoMatch
	}
	return "", fmt.Errorf("%q is no function, finding code or known error%s", question, spell.Hint(word, m.topics()))
}

var relativeLink = lazy.NewRegexp(`\[([^\]\n]+)\]\(([\w./-]+)(#[\w-]+)?\)`)

// withPlainLinks names each linked file from the root of the repository, since a terminal has no page for a link to start from.
func withPlainLinks(text, page string) string {
	return relativeLink().ReplaceAllStringFunc(text, func(link string) string {
		parts := relativeLink().FindStringSubmatch(link)
		return parts[1] + " (" + path.Join("docs", path.Dir(page), parts[2]) + parts[3] + ")"
	})
}

func (m Manual) topics() []string {
	topics := append(changes.IDs(), "pipeline", "check")
	codes := lists.Map(m.Rules(), func(rule *fn.Rule) string { return rule.Code })
	return slices.Concat(topics, lists.Map(m.AllChecks(), (*fn.Check).Name), codes)
}

// Index lists the functions, each with its codes.
func (m Manual) Index() string {
	var out strings.Builder
	section := func(name, summary string, rules fn.Rules) {
		fmt.Fprintf(&out, "%s: %s\n", name, summary)
		codes := lists.Map(byCode(rules), func(rule *fn.Rule) string { return rule.Code })
		if len(codes) > 0 {
			out.WriteString(wrap(strings.Join(codes, ", "), "    "))
		}
		fmt.Fprintln(&out)
	}
	for _, owner := range m.AllChecks() {
		section(owner.Name(), owner.Summary, *owner.Rules)
	}
	section("any function", "Codes that they share", fn.SharedRules)
	return out.String() + "Ask for a function, a code, \"pipeline\" or \"check\", or paste an error: meshpatch explain 'ERROR TEXT'\n"
}

// wrap breaks text at spaces, and indents each line.
func wrap(text, indent string) string { return report.Wrap(text, report.LogWidth, indent, indent) }
