// Package istio holds Istio's version numbers, and facts about what each minor does, each with its upstream source.
package istio

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Minor is an Istio minor release: 14 is Istio 1.14.
type Minor int

// The minors that can be targets. The API table ends at Newest.
const (
	Oldest Minor = 9
	Newest Minor = 32
)

// envoyLead is how far Envoy's minor number runs ahead of Istio's.
const envoyLead = 8

func (m Minor) String() string { return "1." + strconv.Itoa(int(m)) }

// Envoy names the Envoy release in this Istio's proxy.
func (m Minor) Envoy() string { return (m + envoyLead).String() }

// The bound on digits keeps a range small enough to list.
var versionText = lazy.NewRegexp(`^v?1\.(\d{1,2})(\.(\d+|x)([-+][A-Za-z][\w.-]*)?)?$`)

// ParseMinor reads 1.14, 1.14.6, v1.14.6 or 1.31.0-rc.0.
func ParseMinor(text string) (Minor, error) {
	release, err := ParseRelease(text)
	return release.Minor, err
}

// Release is a patch release of Istio.
type Release struct {
	Minor Minor
	Patch int
}

// ParseRelease reads what ParseMinor does. Without a patch number, it gives the minor's first release.
func ParseRelease(text string) (Release, error) {
	parts := versionText().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Release{}, fmt.Errorf("%q is not an Istio version such as 1.14 or 1.14.6", text)
	}
	minor, err := strconv.Atoi(parts[1])
	patch, _ := strconv.Atoi(parts[3]) // "" and "x" give 0.
	return Release{Minor(minor), patch}, err
}

// Range is the minors from First to Last, both included.
type Range struct{ First, Last Minor }

// Supported is every minor that the API table covers and that can be a target.
var Supported = Range{Oldest, Newest}

// Only returns the range of one minor.
func Only(m Minor) Range { return Range{m, m} }

var rangeText = lazy.NewRegexp(`^(.+?)-\s*(v?1\..+)$`)

// Ends splits the text of a range. A single version is both ends.
func Ends(text string) (first, last string) {
	if parts := rangeText().FindStringSubmatch(text); parts != nil {
		return parts[1], parts[2]
	}
	return text, text
}

// ParseRange reads a target: one version, or two joined by a hyphen. It may end after Newest.
func ParseRange(text string) (Range, error) {
	first, last := Ends(text)
	var r Range
	var firstErr, lastErr error
	r.First, firstErr = ParseMinor(first)
	r.Last, lastErr = ParseMinor(last)
	switch {
	case firstErr != nil || lastErr != nil:
		return Range{}, fmt.Errorf("%q is not an Istio version or range such as 1.14, 1.14.6 or 1.14-1.22", text)
	case r.First > r.Last:
		return Range{}, fmt.Errorf("%q runs backwards; write %s", text, Range{r.Last, r.First})
	case r.First < Oldest:
		return Range{}, fmt.Errorf("the oldest target is Istio %s, not %s", Oldest, r.First)
	}
	return r, nil
}

// Minors lists the range, oldest first.
func (r Range) Minors() []Minor {
	var minors []Minor
	for m := r.First; m <= r.Last; m++ {
		minors = append(minors, m)
	}
	return minors
}

// Has reports whether m is in the range.
func (r Range) Has(m Minor) bool { return r.First <= m && m <= r.Last }

// String gives the form that ParseRange reads.
func (r Range) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// releaseInTag matches an Istio release at the start of a tag. It leaves out 1.0.0, which the charts in
// Istio's source tree carry as a placeholder, and vendors' own numbers such as 2.6.1.
var releaseInTag = lazy.NewRegexp(`^v?(1\.[1-9]\d?(?:\.\d+)?)(?:$|[-_+])`)

// VersionIn returns the version, such as "1.22.8" or "1.22", that starts the first image tag or label value that has one, or "".
func VersionIn(tags ...string) string {
	for _, tag := range tags {
		if match := releaseInTag().FindStringSubmatch(tag); match != nil {
			return match[1]
		}
	}
	return ""
}

// MinorIn returns the minor of VersionIn, or 0.
func MinorIn(tags ...string) Minor {
	minor, _ := ParseMinor(VersionIn(tags...)) // The error is for "".
	return minor
}

// Compare orders two versions or tags by their release. One that shows none is the oldest.
func Compare(a, b string) int {
	x, _ := ParseRelease(VersionIn(a)) // The error is for "".
	y, _ := ParseRelease(VersionIn(b))
	return cmp.Or(cmp.Compare(x.Minor, y.Minor), cmp.Compare(x.Patch, y.Patch))
}

// SplitImage returns "pilot" and "1.22.8" for registry:5000/istio/pilot:1.22.8@sha256:abc.
func SplitImage(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}
