package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/git"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// At opens the same paths as they were where the work tree left a Git ref. old is nil if none of them existed.
// cleanup removes its files, and is never nil.
func (t *Tree) At(ctx context.Context, ref string) (old *Tree, cleanup func(), err error) {
	changes, err := t.ChangesSince(ref)
	if err != nil {
		return nil, func() {}, err
	}
	return t.before(ctx, changes, func(*Tree) error { return nil })
}

// pastError is for an earlier tree that cannot be opened or judged.
type pastError struct{ cause string }

func (e pastError) Error() string { return "at the ref of --since: " + e.cause }

// before opens the earlier tree. use runs in its working directory, where the names in findings lead to its files.
func (t *Tree) before(ctx context.Context, changes []git.Change, use func(*Tree) error) (old *Tree, cleanup func(), err error) {
	past, err := t.CopyBefore(changes)
	if err != nil {
		return nil, func() {}, err
	}
	err = past.Open(func(options tree.Options) (err error) {
		if old, err = Open(ctx, options, t.Catalog); err == nil {
			old.Live, old.copy = t.Live, past.Dir
			err = use(old)
		}
		if err != nil {
			return cmp.Or[error](ctx.Err(), pastError{strings.ReplaceAll(err.Error(), past.Dir, "")})
		}
		return nil
	})
	return old, func() { _ = os.RemoveAll(past.Dir) }, err
}

// SelectChanged leaves the units that render as they did at a Git ref as context.
func (t *Tree) SelectChanged(ctx context.Context, ref string) error {
	old, cleanup, err := t.At(ctx, ref)
	defer cleanup()
	if _, unreadable := errors.AsType[pastError](err); unreadable {
		return nil
	}
	if err != nil || old == nil {
		return err
	}
	before := map[deployedUnit]*unit.Unit{}
	for _, u := range old.Units {
		before[old.deployedAs(u.Cluster, u.Name)] = u
	}
	for _, u := range t.Units {
		was := before[t.deployedAs(u.Cluster, u.Name)]
		u.Unchanged = u.Unchanged || was != nil && was.Namespace == u.Namespace && was.State() == u.State() &&
			slices.EqualFunc(was.Files, u.Files, func(a, b unit.File) bool { return bytes.Equal(a.Data, b.Data) }) &&
			declaration(was) == declaration(u)
	}
	return nil
}

// declaration is what a unit's deployer says, which is all that is known of a remote chart.
func declaration(u *unit.Unit) string {
	if u.Deployer == nil || len(u.Files) > 0 {
		return ""
	}
	return node.JSON(u.Deployer.Root())
}

// deployedUnit names a unit in both trees.
type deployedUnit struct{ cluster, name string }

// deployedAs leaves out the cluster that a name gains as soon as a second one deploys the unit.
func (t *Tree) deployedAs(cluster, name string) deployedUnit {
	return deployedUnit{cluster, strings.Replace(t.withoutCopy(name), " on "+cluster, "", 1)}
}

// withoutCopy gives a text of the earlier tree the paths of today's.
func (t *Tree) withoutCopy(text string) string {
	if t.copy == "" {
		return text
	}
	return strings.ReplaceAll(text, t.copy, "")
}

// sighting is a finding in one unit.
type sighting struct {
	*fn.Finding
	kind    faultKind
	in      deployedUnit
	message string
	// isLent is true if the resource is of a unit that the group has only as context.
	isLent bool
}

// faultKind is what stays of a finding when its line, its list item or its file moves.
type faultKind struct {
	code     string
	severity fn.Severity
	resource unit.Key
	field    string
}

// position matches what a message says of files, lines and list items.
var position = regexp.MustCompile(`\S*\.(ya?ml|json|tpl|gotmpl)\b\S*|\[\d+\]|\blines? \d+|:\d+:`)

func sightingsOf(t *Tree, verdicts []verdict) []sighting {
	var all []sighting
	for _, v := range verdicts {
		isOwn := lists.Set(namesOf(v.units))
		for _, f := range v.findings {
			s := sighting{Finding: f, kind: faultKind{code: f.Rule.Code, severity: f.Severity, field: node.PathOf(f.Field.Keys()...).String()}}
			name := ""
			if f.Resource != nil {
				s.kind.resource, name = unit.KeyOf(f.Resource), f.Resource.Source().Unit
			}
			s.isLent = f.Resource != nil && len(v.units) > 0 && !isOwn[name]
			s.in = t.deployedAs(v.cluster.Name, name)
			s.message = position.ReplaceAllString(t.withoutCopy(f.Message), "")
			all = append(all, s)
		}
	}
	return all
}

// content is the resource of a finding, for telling whether it was edited. A finding on no resource has only its message.
func (s sighting) content() string {
	if s.kind.resource == (unit.Key{}) {
		return s.message
	}
	return node.JSON(s.Resource.Root())
}

// hasLeft reports whether a unit of the earlier tree no longer holds the resource, which may then be in another.
func hasLeft(now *Tree) func(sighting) bool {
	type held struct {
		deployedUnit
		unit.Key
	}
	holds := map[held]bool{}
	for _, u := range now.Units {
		in := now.deployedAs(u.Cluster, u.Name)
		holds[held{in, unit.Key{}}], holds[held{deployedUnit{cluster: u.Cluster}, unit.Key{}}] = true, true
		for _, r := range u.Set.All() {
			holds[held{in, unit.KeyOf(r)}] = true
		}
	}
	return func(s sighting) bool { return !holds[held{s.in, s.kind.resource}] }
}

// alreadyThere pairs today's findings with the earlier ones, each once, and returns those that have a partner.
// A message may differ only if the resource does not: it then tells of the same fault in other surroundings.
func alreadyThere(now, before []sighting, hasLeft func(sighting) bool) map[*fn.Finding]bool {
	type pairing struct {
		faultKind
		in     deployedUnit
		detail string
	}
	paired := map[*fn.Finding]bool{}
	for _, moved := range []bool{false, true} {
		for _, detail := range []func(sighting) string{func(s sighting) string { return s.message }, sighting.content} {
			keyOf := func(s sighting) pairing {
				if moved {
					s.in = deployedUnit{}
				}
				return pairing{s.kind, s.in, detail(s)}
			}
			waiting := map[pairing][]*fn.Finding{}
			for _, s := range before {
				if !paired[s.Finding] && (!moved || hasLeft(s)) {
					key := keyOf(s)
					waiting[key] = append(waiting[key], s.Finding)
				}
			}
			for _, s := range now {
				if paired[s.Finding] || len(waiting) == 0 {
					continue
				}
				if key := keyOf(s); len(waiting[key]) > 0 {
					paired[s.Finding], paired[waiting[key][0]] = true, true
					waiting[key] = waiting[key][1:]
				}
			}
		}
	}
	if slices.ContainsFunc(now, func(s sighting) bool { return s.isLent && !paired[s.Finding] }) {
		pairEchoes(now, paired)
	}
	return paired
}

// pairEchoes takes for old what a group repeats of an old fault in its context, as of the install that it borrows.
func pairEchoes(now []sighting, paired map[*fn.Finding]bool) {
	type echo struct {
		faultKind
		path, message string
		line          int
	}
	echoOf := func(s sighting) echo { return echo{s.kind, s.Origin().Path, s.Message, s.Origin().Line} }
	isOld := map[echo]bool{}
	for _, s := range now {
		if paired[s.Finding] {
			isOld[echoOf(s)] = true
		}
	}
	for _, s := range now {
		if s.isLent && isOld[echoOf(s)] {
			paired[s.Finding] = true
		}
	}
}
