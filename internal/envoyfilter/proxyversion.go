package envoyfilter

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/istio"
)

// ProxyVersion is what a patch's match.proxy.proxyVersion admits.
type ProxyVersion struct {
	Text   string
	Minors istio.Set
	// Partial is true if it tells the patch releases of a minor apart.
	Partial bool
	// Stray is a release of the set's minors that it matches only because it does not start with "^", or "".
	Stray string
	Err   error
}

const (
	// Farthest keeps a minor inside what an istio.Set can tell apart.
	Farthest istio.Minor = 60
	// lastPatch is beyond the last patch release of any Istio minor.
	lastPatch = 20
)

func (s *Set) proxyVersion(text string) ProxyVersion {
	if text == "" {
		return ProxyVersion{Minors: istio.Always}
	}
	if _, known := s.proxyVersions[text]; !known {
		s.proxyVersions[text] = ReadProxyVersion(text, s.Minors)
	}
	return s.proxyVersions[text]
}

// ReadProxyVersion tries the pattern on every release.
func ReadProxyVersion(text string, judged istio.Set) ProxyVersion {
	pattern, err := regexp.Compile(text)
	if err != nil {
		return ProxyVersion{Text: text, Minors: istio.Always, Err: err}
	}
	v := ProxyVersion{Text: text}
	for minor := range Farthest + 1 {
		matches := 0
		for patch := range lastPatch + 1 {
			release := minor.String() + "." + strconv.Itoa(patch)
			switch at := pattern.FindStringIndex(release); {
			case at == nil:
			case at[0] == 0 || !strings.HasPrefix(text, `1\.`) && !strings.HasPrefix(text, "1."):
				matches++
			case judged.Has(minor) && v.Stray == "":
				v.Stray = release
			}
		}
		if matches > 0 {
			v.Minors |= istio.Only(minor).Set()
			v.Partial = v.Partial || matches <= lastPatch
		}
	}
	if v.Minors == 0 {
		v.Minors, v.Partial = namedMinors(text), true
	}
	return v
}

var minorInPattern = regexp.MustCompile(`1\\?\.\d+`)

// namedMinors is for a pattern that only a build with a suffix matches, such as 1.14.6-asm.1. If it names no minor, it may match any.
func namedMinors(text string) istio.Set {
	var minors istio.Set
	for _, version := range minorInPattern.FindAllString(text, -1) {
		if minor, err := istio.ParseMinor(strings.ReplaceAll(version, `\`, "")); err == nil {
			minors |= istio.Only(minor).Set()
		}
	}
	return cmp.Or(minors, istio.Always)
}
