package istiod

import (
	"path"
	"regexp"
	"strings"
)

// release matches an Istio release at the start of a tag. It leaves out 1.0.0, which the charts in
// Istio's source tree carry as a placeholder, and vendors' own numbers such as 2.6.1.
var release = regexp.MustCompile(`^v?(1\.[1-9]\d?(?:\.\d+)?)(?:$|[-_+])`)

// firstVersion returns the release in the first text that holds one, or "".
func firstVersion(texts ...string) string {
	for _, text := range texts {
		if match := release.FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return ""
}

// splitImage returns "pilot" and "1.22.8" for registry:5000/istio/pilot:1.22.8@sha256:abc.
func splitImage(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}
