package istio

import (
	"path"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// releaseInTag matches an Istio release at the start of a tag. It leaves out 1.0.0, which the charts in
// Istio's source tree carry as a placeholder, and vendors' own numbers such as 2.6.1.
var releaseInTag = lazy.NewRegexp(`^v?(1\.[1-9]\d?(?:\.\d+)?)(?:$|[-_+])`)

// VersionIn returns the version, such as "1.22.8" or "1.22", that starts the first image tag or label value that has one, or "".
func VersionIn(tags ...string) string {
	for _, tag := range tags {
		if match := releaseInTag.FindStringSubmatch(tag); match != nil {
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

// SplitImage returns "pilot" and "1.22.8" for registry:5000/istio/pilot:1.22.8@sha256:abc.
func SplitImage(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}
