package envoyfilter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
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
	// MaxProxyVersionLength is Istio's own limit. From 1.31 a longer pattern matches no proxy.
	MaxProxyVersionLength = 1024
	// MaxProxyVersionSize bounds the instructions that the distinct patterns of a set compile to, as each is tried on every release.
	MaxProxyVersionSize = 5000
)

// ErrTooLarge is wrapped by the Err of a ProxyVersion that is past a limit, and so was not evaluated.
var ErrTooLarge = errors.New("this proxyVersion is too large")

func (s *Set) proxyVersion(text string) ProxyVersion {
	if text == "" {
		return ProxyVersion{Minors: istio.Always}
	}
	return lazy.Entry(s.proxyVersions, text, func() ProxyVersion {
		if err := s.admit(text); err != nil {
			return ProxyVersion{Text: text, Minors: istio.Always, Err: err}
		}
		return ReadProxyVersion(text, s.Minors)
	})
}

// admit counts a pattern against the limits.
func (s *Set) admit(text string) error {
	if len(text) > MaxProxyVersionLength {
		return fmt.Errorf("%w: it has %d characters, and the limit is %d", ErrTooLarge, len(text), MaxProxyVersionLength)
	}
	if s.proxyVersionSize <= MaxProxyVersionSize {
		parsed, err := syntax.Parse(text, syntax.Perl)
		if err != nil {
			return err
		}
		program, err := syntax.Compile(parsed.Simplify())
		if err != nil {
			return err
		}
		s.proxyVersionSize += len(program.Inst)
	}
	if s.proxyVersionSize > MaxProxyVersionSize {
		return fmt.Errorf("%w: with it, the input's patterns compile to more than the limit of %d instructions", ErrTooLarge, MaxProxyVersionSize)
	}
	return nil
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

var minorInPattern = lazy.NewRegexp(`1\\?\.\d+`)

// namedMinors is for a pattern that only a build with a suffix matches, such as 1.14.6-asm.1. If it names no minor, it may match any.
func namedMinors(text string) istio.Set {
	var minors istio.Set
	for _, version := range minorInPattern().FindAllString(text, -1) {
		if minor, err := istio.ParseMinor(strings.ReplaceAll(version, `\`, "")); err == nil {
			minors |= istio.Only(minor).Set()
		}
	}
	return cmp.Or(minors, istio.Always)
}

// Pattern writes a proxyVersion for some minors, by their tens, such as ^1\.(1[5-9]|[2-9]\d)\b for 1.15 and later.
func Pattern(minors istio.Set) string {
	var choices []string
	for _, run := range minors.Ranges() {
		last := int(run.Last)
		if run.Last >= Farthest {
			last = 99
		}
		for first := int(run.First); first <= last; first = first/10*10 + 10 {
			tens, end := strings.TrimPrefix(strconv.Itoa(first/10), "0"), min(last, first/10*10+9)
			if last == 99 && first%10 == 0 && first > 0 {
				choices = append(choices, fmt.Sprintf(`[%s-9]\d`, tens))
				break
			}
			choices = append(choices, fmt.Sprintf("%s[%d-%d]", tens, first%10, end%10))
		}
	}
	return `^1\.(` + strings.Join(choices, "|") + `)\b`
}
