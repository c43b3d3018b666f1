package unit

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// IsRemote reports whether nothing of the unit is in the repository.
func (u *Unit) IsRemote() bool { return !u.NeedsRender() && len(u.Files) == 0 && u.Deployed }

// MayChange reports whether its resources may be deployed otherwise than they are seen, as those of a unit that failed are not patched.
func (u *Unit) MayChange() bool {
	return u.Err != nil || slices.ContainsFunc(u.Missing, func(part build.Missing) bool { return part.Changes })
}

// Lack notes parts that the unit is without.
func (u *Unit) Lack(parts ...build.Missing) {
	u.Missing = lists.AppendNew(slices.Clip(u.Missing), parts...)
}

// Supply says that something stands in for the chart of one of its releases, which is then no longer missing.
func (u *Unit) Supply(release *values.Release) {
	chart := build.MissingChart(release)
	u.Missing = slices.DeleteFunc(slices.Clone(u.Missing), func(part build.Missing) bool { return part == chart })
}

// Join makes a remote chart a part of the unit.
func (u *Unit) Join(remote *Unit) {
	u.Releases = append(slices.Clip(u.Releases), remote.Releases...)
	u.Absent = cmp.Or(u.Absent, remote.Absent)
	u.NotFound = slices.Concat(u.NotFound, remote.NotFound)
	u.Namespaces = slices.Concat(u.Namespaces, remote.Namespaces)
	u.Lack(remote.Missing...)
}

// Gap names the parts that the unit lacks, or is "".
func (u *Unit) Gap() string {
	const named = 3
	texts := lists.Unique(lists.Map(u.Missing, func(part build.Missing) string { return part.Text }))
	if len(texts) > named+1 {
		texts = append(texts[:named], "more")
	}
	if len(texts) == 0 {
		return ""
	}
	if last := len(texts) - 1; last > 0 {
		texts = []string{strings.Join(texts[:last], ", "), texts[last]}
	}
	return "was checked without " + strings.Join(texts, " and ")
}

// Variables are those of a Flux Kustomization.
type Variables struct {
	Known map[string]string
	// Hidden names those that are set, but to what is unknown.
	Hidden map[string]bool
	// AreOpen is true if any other may be set too, by a ConfigMap or Secret that is not in the repository.
	AreOpen bool
}

// Set replaces a variable. The value counts only if it is known.
func (v *Variables) Set(name, value string, known bool) {
	delete(v.Known, name)
	if known {
		v.Known[name] = strings.ReplaceAll(value, "\n", "")
	} else {
		v.Hidden[name] = true
	}
}

// IsUnknown reports whether the repository does not tell what Flux puts in for a variable.
func (v *Variables) IsUnknown(name string) bool {
	_, known := v.Known[name]
	return !known && (v.AreOpen || v.Hidden[name])
}
