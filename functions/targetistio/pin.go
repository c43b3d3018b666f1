package targetistio

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var pinnedAway = declare(istio.Always, fn.Rule{
	Code: "proxy-version-excludes", Severity: fn.Warning,
	Summary: "`proxyVersion` keeps a patch off the target, and no other patch takes its place there. Or, for want of a `^`, it matches a later release by accident.",
	Effect:  "The workload runs without the patch, or gets one that was written for another version.",
	Advice:  "Widen `proxyVersion` and run `TargetIstio` again, or delete the patch.",
})

// pin is what a patch's proxyVersion admits.
type pin struct {
	text   string
	minors istio.Set
	// partial is true if it tells the patch releases of a minor apart.
	partial bool
	// stray is a release of the target that it matches only for want of a "^", or "".
	stray string
	err   error
}

// lastPatch is beyond the last patch release of any Istio minor.
const lastPatch = 20

func (j *job) pin(text string) pin {
	if text == "" {
		return pin{minors: istio.Always}
	}
	if _, known := j.pins[text]; !known {
		j.pins[text] = readPin(text, j.target.Minors)
	}
	return j.pins[text]
}

func readPin(text string, target istio.Set) pin {
	pattern, err := regexp.Compile(text)
	if err != nil {
		return pin{text: text, minors: istio.Always, err: err}
	}
	p := pin{text: text}
	for minor := range farthest + 1 {
		matches := 0
		for patch := range lastPatch + 1 {
			release := minor.String() + "." + strconv.Itoa(patch)
			switch at := pattern.FindStringIndex(release); {
			case at == nil:
			case at[0] == 0 || !strings.HasPrefix(text, `1\.`) && !strings.HasPrefix(text, "1."):
				matches++
			case target.Has(minor) && p.stray == "":
				p.stray = release
			}
		}
		if matches > 0 {
			p.minors |= istio.Only(minor).Set()
			p.partial = p.partial || matches <= lastPatch
		}
	}
	if p.minors == 0 {
		p.minors, p.partial = namedMinor(text), true
	}
	return p
}

var minorInPattern = regexp.MustCompile(`1\\?\.\d+`)

// namedMinor is for a pattern that only a build with a suffix matches, such as 1.14.6-asm.1. If it names no minor, it may match any.
func namedMinor(text string) istio.Set {
	var minors istio.Set
	for _, version := range minorInPattern.FindAllString(text, -1) {
		if minor, err := istio.ParseMinor(strings.ReplaceAll(version, `\`, "")); err == nil {
			minors |= istio.Only(minor).Set()
		}
	}
	return cmp.Or(minors, istio.Always)
}

// narrow writes into a patch a proxyVersion that admits only those of the pin's minors that are wanted.
// It fails where no list of minors says the same.
func (p pin) narrow(item *node.Node, wanted istio.Set) bool {
	if p.text != "" && p.minors.Within(wanted) {
		return true
	}
	proxy, err := envoy.Ensure(item, "match", "proxy")
	if err != nil || p.partial {
		return false
	}
	envoy.Delete(proxy, "proxy_version")
	node.Set(proxy, "proxyVersion", node.String(pinPattern(p.minors&wanted)))
	return true
}

// pinPattern writes minors by their tens, such as ^1\.(1[5-9]|[2-9]\d)\b for 1.15 and later.
func pinPattern(minors istio.Set) string {
	var choices []string
	for _, run := range minors.Ranges() {
		last := int(run.Last)
		if run.Last >= farthest {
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

// checkPins warns once for each EnvoyFilter. Istio's own, which come in a set for several versions, are left out.
func checkPins(j *job) {
	purpose := func(p *patch) string { return p.applyTo() + " " + node.Text(p.value(), "name") }
	active := indexes[*patch]{}
	for _, p := range j.patches() {
		active.add(purpose(p), p.scope, p)
	}
	for _, f := range j.filters {
		for _, p := range f.patches {
			at := p.match("proxy", "proxy_version")
			if p.pin.stray != "" {
				p.report(pinnedAway, at, `this also matches Istio %s, for which the patch was not checked; start it with "^"`, p.pin.stray)
				break
			}
			uncovered := p.scope
			uncovered.minors = j.target.Minors &^ p.minors
			if uncovered.minors == 0 || f.fromIstioChart() {
				continue
			}
			for _, other := range active[purpose(p)].meeting(uncovered) {
				uncovered.minors &^= other.minors
			}
			if later := uncovered.minors & istio.From(p.pin.minors.Last()); later != 0 && !p.coversRedirects() {
				p.report(pinnedAway, at, "this keeps the patch off Istio %s, and no other takes its place; widen it, or delete the patch", later)
				break
			}
		}
	}
}

func (f *filter) fromIstioChart() bool {
	name := strings.TrimPrefix(f.resource.Name(), "tcp-")
	return strings.HasPrefix(name, "stats-filter-1.") || strings.HasPrefix(name, "metadata-exchange-1.") || strings.HasPrefix(name, "stackdriver-")
}
