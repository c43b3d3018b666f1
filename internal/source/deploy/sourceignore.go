package deploy

import (
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// sourceIgnore returns the test of whether Flux leaves a file out of the artifact of the repository at root.
// The rules are Git's, from each .sourceignore above the file and then from more.
func (d *declarer) sourceIgnore(root, more string) func(path string) bool {
	rules := map[string]string{}
	return func(path string) bool {
		name, _ := filepath.Rel(root, path) // Both are absolute.
		if !filepath.IsLocal(name) {
			return false
		}
		parts := strings.Split(filepath.ToSlash(name), "/")
		ignored, dir := false, root
		for i, part := range parts {
			if _, read := rules[dir]; !read {
				text, _ := d.Repository.ReadFile(filepath.Join(dir, ".sourceignore")) // Most directories have none.
				rules[dir] = string(text)
			}
			ignored = applyRules(rules[dir], strings.Join(parts[i:], "/"), ignored)
			dir = filepath.Join(dir, part)
		}
		return applyRules(more, strings.Join(parts, "/"), ignored)
	}
}

// applyRules lets the last rule that matches a file, or a directory above it, decide.
func applyRules(rules, name string, ignored bool) bool {
	for line := range strings.Lines(rules) {
		rule, includes := strings.CutPrefix(strings.TrimSpace(line), "!")
		if rule == "" || rule[0] == '#' {
			continue
		}
		rule, onlyDirectories := strings.CutSuffix(rule, "/")
		if !strings.Contains(rule, "/") {
			rule = "**/" + rule
		}
		rule = strings.TrimPrefix(rule, "/")
		if doublestar.MatchUnvalidated(rule+"/**/*", name) || !onlyDirectories && doublestar.MatchUnvalidated(rule, name) {
			ignored = !includes
		}
	}
	return ignored
}
