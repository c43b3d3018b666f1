package engine

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// withoutUnknown drops the findings on text that is not what is deployed: a variable that Flux has yet to fill in,
// and what a template prints while some of its values are missing. The unit is named as partial in their place.
func (t *Tree) withoutUnknown(g group, findings fn.Findings) fn.Findings {
	partial, unfilled := map[string]*unit.Unit{}, map[string]bool{}
	for _, u := range slices.Concat(g.units, g.around) {
		if len(u.Unfilled) > 0 || lacksValues(u) {
			partial[u.Name] = u
		}
		for _, name := range u.Unfilled {
			unfilled[name] = true
		}
	}
	if len(partial) == 0 {
		return findings
	}
	hasVariable := func(text string) bool {
		return slices.ContainsFunc(variable().FindAllStringSubmatch(text, -1), func(match []string) bool { return unfilled[match[1]] })
	}
	return slices.DeleteFunc(findings, func(f *fn.Finding) bool {
		if f.Resource == nil || f.Subject.Kind == "" {
			return false
		}
		u := partial[f.Resource.Source().Unit]
		if u == nil || hasVariable(f.Message) {
			return hasVariable(f.Message)
		}
		lines := t.sourceOf(f)
		if lacksValues(u) && f.Resource.Implied() == nil {
			return len(lines) == 0 || strings.Contains(strings.Join(lines, ""), "{{") || !strings.Contains(f.Origin().Path, "templates")
		}
		// A fault of a whole patch seldom lies in one of its variables.
		const shortField = 4
		return !f.Field.IsTop() && len(lines) <= shortField && hasVariable(strings.Join(lines, ""))
	})
}

var variable = lazy.NewRegexp(`\$\{(\w+)`)

func lacksValues(u *unit.Unit) bool {
	isValues := func(part build.Missing) bool { return part.Kind == build.MissingSetting && part.Changes }
	return u.Spec.IsChart && slices.ContainsFunc(u.Missing, isValues)
}

// sourceOf returns the line that a finding points at and those of its value, with the actions among them. It is empty if the line is unknown.
func (t *Tree) sourceOf(f *fn.Finding) []string {
	origin := f.Origin()
	path, _ := t.Repository.Disk.Resolve(origin.Path) // Then it cannot be read.
	data, _ := t.Repository.ReadFile(path)
	lines := strings.Split(string(data), "\n")
	if origin.Line == 0 || origin.Line > len(lines) {
		return nil
	}
	lines = lines[origin.Line-1:]
	depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " -")) }
	opens := strings.HasSuffix(strings.TrimSpace(lines[0]), ":")
	isItem := strings.HasPrefix(strings.TrimSpace(lines[0]), "- ") && f.Field.IsItem()
	end := 1
	for ; end < len(lines) && (opens || isItem || f.Field.IsTop()); end++ {
		text := strings.TrimSpace(lines[end])
		isSibling := depth(lines[end]) == depth(lines[0]) && (!isItem || strings.HasPrefix(text, "- "))
		isAbove := depth(lines[end]) < depth(lines[0]) || isSibling
		if text == "---" || !f.Field.IsTop() && isAbove && text != "" && !strings.HasPrefix(text, "{{") {
			break
		}
	}
	return lines[:end]
}
