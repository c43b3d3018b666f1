package trace

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Branch is another way through the conditions of an edited document, which other values would take.
type Branch struct {
	// File is the resolved path of the template, and Line that of the condition, from 1.
	File string
	Line int
	// Collides is true if the edit replaces text beside the branch, or writes or removes a line like one of the branch's.
	Collides bool

	// conditions says of each pipeline whether it is to hold.
	conditions map[string]bool
	needsValue bool
}

// Key is the same for two branches that force the same conditions.
func (b Branch) Key() string {
	var forced []string
	for pipeline, holds := range b.conditions {
		if !holds {
			pipeline = "not " + pipeline
		}
		forced = append(forced, pipeline)
	}
	slices.Sort(forced)
	return b.File + "\x00" + strings.Join(forced, "\x00")
}

// Samples returns values of several shapes for a with or a range that has none. Force takes one of them.
func (b Branch) Samples() []string {
	if !b.needsValue {
		return []string{""}
	}
	return []string{`(dict "sample" "sample")`, `(list "sample")`, `(list (dict "name" "sample"))`, `"sample"`}
}

var declaration = lazy.NewRegexp(`^\$\w+\s*(,\s*\$\w+\s*)?:?=\s*`)

// Force returns a template that takes the branch whatever the values. Its lines keep their numbers.
func (b Branch) Force(data []byte, sample string) []byte {
	return actionText().ReplaceAllFunc(data, func(text []byte) []byte {
		at := control().FindSubmatchIndex(text)
		if at[4] < 0 {
			return text
		}
		keyword, pipeline := string(text[at[4]:at[5]]), string(text[at[6]:at[7]])
		holds, forced := b.conditions[pipeline]
		declared := declaration().FindString(pipeline)
		breaks := strings.Repeat("\n", strings.Count(pipeline[len(declared):], "\n"))
		switch {
		case !forced:
			return text
		case !holds:
			pipeline = declared + "list" + breaks
		case keyword == "if" && declared == "":
			pipeline = "true" + breaks
		case sample == "":
			pipeline = declared + "or (" + pipeline[len(declared):] + ") true"
		default:
			pipeline = declared + "or (" + pipeline[len(declared):] + ") " + sample
		}
		return slices.Concat(text[:at[6]], []byte(pipeline), text[at[7]:])
	})
}

// Branches implements Output.
func (*kustomized) Branches() []Branch { return nil }

// Branches implements Output.
func (c *charted) Branches() []Branch {
	var branches []Branch
	for _, s := range c.edited {
		t := c.templateOf(s)
		e, _ := t.extentOf(s)
		for _, a := range t.arms {
			isWrapper := slices.Contains(e.wrappers, a)
			matters := isWrapper && c.addsOrRemoves || !isWrapper && a.open.line < e.end && a.close.line >= e.start
			if !matters || a.open.keyword == "define" || a.open.keyword == "block" {
				continue
			}
			// Which arms were taken cannot be told for sure from the output.
			collides := !isWrapper && t.collides(a)
			if !isWrapper {
				branches = append(branches, t.branch(a, true, e, collides))
			}
			if a.open.keyword != "else" {
				branches = append(branches, t.branch(a, false, e, collides))
			}
		}
	}
	return branches
}

func (t *template) hasLiteral(a *arm) bool {
	for line := a.open.lastLine + 1; line < a.close.line; line++ {
		if !blankOrComment().MatchString(strings.Join(t.literals[line], "")) {
			return true
		}
	}
	return false
}

// branch forces an arm on or off, and the arms around it on.
func (t *template) branch(a *arm, on bool, e extent, collides bool) Branch {
	b := Branch{File: t.file, Line: a.open.line + 1, Collides: collides, conditions: map[string]bool{}}
	for each := a; each != nil && (each == a || !slices.Contains(e.wrappers, each)); each = each.outer {
		for _, earlier := range each.earlier {
			b.conditions[earlier.pipeline] = false
		}
		if each.open.keyword != "else" {
			b.conditions[each.open.pipeline] = true
			b.needsValue = b.needsValue || each.open.keyword != "if" && (on || each != a)
		}
	}
	if !on {
		b.conditions[a.open.pipeline] = false
	}
	return b
}

func (t *template) collides(a *arm) bool {
	var own []string
	for line := a.open.lastLine + 1; line < a.close.line; line++ {
		own = append(own, trimEnd(t.lines[line]))
	}
	return slices.ContainsFunc(t.hunks, func(h hunk) bool {
		removed, added := t.lines[h.start:h.end], linesOf(h.text)
		beside := h.start <= a.close.lastLine+1 && h.end >= a.open.line
		switch {
		case len(removed) == len(added):
			return slices.ContainsFunc(removed, func(line string) bool { return slices.Contains(own, trimEnd(line)) })
		case len(removed) > 0:
			return beside
		}
		// An action alone on a line may print any key.
		key, _, _ := strings.Cut(added[0], ":")
		return beside && !t.hasLiteral(a) || slices.ContainsFunc(own, func(line string) bool { return strings.HasPrefix(line, key+":") })
	})
}
