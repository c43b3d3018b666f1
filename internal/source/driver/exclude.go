package driver

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Exclusions are the paths that a search of a directory leaves out.
type Exclusions []exclusion

type exclusion struct {
	glob string
	// from holds the absolute directories at which the glob may start.
	from []string
}

// Add takes globs that start at any of some directories. One without a slash matches a name at any depth.
func (e *Exclusions) Add(globs []string, from ...string) error {
	var dirs []string
	for _, dir := range from {
		if absolute, err := filepath.Abs(dir); err == nil {
			dirs = append(dirs, absolute)
		}
	}
	for _, given := range globs {
		glob := strings.TrimSuffix(filepath.ToSlash(given), "/")
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q is not a glob such as examples or apps/*/test", given)
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		*e = append(*e, exclusion{strings.TrimPrefix(glob, "./"), dirs})
	}
	return nil
}

// Match reports whether a path, or a directory above it, is left out.
func (e Exclusions) Match(path string) bool {
	if len(e) == 0 {
		return false
	}
	path, _ = filepath.Abs(path) // Add has needed the working directory too
	return slices.ContainsFunc(e, func(each exclusion) bool {
		return slices.ContainsFunc(each.from, func(dir string) bool {
			relative, err := filepath.Rel(dir, path)
			if strings.HasPrefix(each.glob, "/") {
				relative = path
			} else if err != nil || relative == "." || !filepath.IsLocal(relative) {
				return false
			}
			return doublestar.MatchUnvalidated(each.glob+"/**", filepath.ToSlash(relative))
		})
	})
}
