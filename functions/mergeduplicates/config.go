// Package mergeduplicates folds the copies of a resource into one.
package mergeduplicates

import (
	"cmp"
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var rules fn.Rules

// Definition describes MergeDuplicates.
var Definition = &fn.Definition{
	Kind:    "MergeDuplicates",
	Topic:   fn.Duplicates,
	Summary: "Fold the copies of a resource into one, and list the fields on which they disagree",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,
}

// The values of onConflict.
const (
	refuse    = "error"
	keepFirst = "first"
	keepLast  = "last"
)

// Config is the spec of MergeDuplicates.
type Config struct {
	OnConflict       string   `json:"onConflict,omitempty" enum:"error,first,last" doc:"What to do when copies disagree on a field: fail (the default), or keep the value of the first or the last copy."`
	DefaultNamespace string   `json:"defaultNamespace,omitempty" doc:"The namespace of resources that name none. It takes the place of -n."`
	Files            []string `json:"files,omitempty" doc:"Files or directories to add to the input, in order, for running under kustomize's generators."`
}

// Validate checks the config.
func (c *Config) Validate() error {
	if strings.ContainsAny(c.DefaultNamespace, " /.,") || c.DefaultNamespace != strings.ToLower(c.DefaultNamespace) {
		return fn.Invalid("defaultNamespace", "%q is not the name of a namespace", c.DefaultNamespace)
	}
	for i, file := range c.Files {
		if file == "" || file == "-" {
			return fn.Invalid(fmt.Sprintf("files[%d]", i), "give the path of a file or directory")
		}
	}
	return nil
}

// InputFiles returns the files for the driver to load.
func (c *Config) InputFiles() []string { return c.Files }

// Run folds every group of copies.
func (c *Config) Run(pass *fn.Pass) { c.foldAll(pass) }

// foldAll returns the conflicts that it reported as errors, and whether onConflict=first is a safe way past all errors.
func (c *Config) foldAll(pass *fn.Pass) (conflicts fn.Findings, fixable bool) {
	known := newKinds(pass)
	groups := findGroups(pass, known, cmp.Or(c.DefaultNamespace, pass.DefaultNamespace))
	copies := lists.FlatMap(groups, func(g *group) []*manifest.Resource { return g.copies })
	pass.Parse(copies)

	fixable = !pass.Failed()
	for _, g := range groups {
		m := newMerger(pass, known, g, cmp.Or(c.OnConflict, refuse))
		m.fold()
		conflicts = append(conflicts, m.conflicts...)
		fixable = fixable && !m.noSafeFix && !g.mayHoldPatch()
	}
	return conflicts, fixable
}

// check folds as onConflict=first would, so that the other checks see one copy of each resource.
// It suggests that too, unless that would fail or a conflict affects access control, where the user has to choose.
func check(pass *fn.Pass, _ fn.CheckOptions) {
	config := &Config{}
	conflicts, fixable := config.foldAll(pass)
	if !fixable {
		return
	}
	for _, conflict := range conflicts {
		config.OnConflict = keepFirst
		conflict.FixWith(config)
	}
	pass.Suggest(config)
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	if c.OnConflict != keepFirst {
		return ""
	}
	return "the copy that is read first is the right one; if it is not, set onConflict to last, or reorder the -f flags"
}
