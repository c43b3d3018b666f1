// Package check runs the checks and the dry run of every function, and changes nothing.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
)

// IgnoreAnnotation lists, with commas, the codes to leave out for a resource.
const IgnoreAnnotation = "meshpatch.dev/ignore"

// Config is the spec of the kind Check, and the flags of "meshpatch check".
type Config struct {
	Istio   string   `json:"istio" doc:"The Istio version, or a range such as 1.14-1.22; latest is the newest that meshpatch knows. One version that is newer than the installed one means the upgrade to it. Omitted means that of the istiod in the input."`
	Ignore  []string `json:"ignore" doc:"Finding codes, or IDs of Istio's changes, to leave out."`
	Only    []string `json:"only" doc:"Topics or finding codes to report, leaving out all others."`
	Strict  bool     `json:"strict" doc:"Report warnings as errors."`
	Ambient bool     `json:"ambient" doc:"Also report what would stop applying, or need a waypoint, if the sidecars were gone."`
}

// Validate refuses a version that is none, and a code that no function has.
func (c *Config) Validate(catalog fn.Catalog) error {
	c.Istio = WithLatest(c.Istio)
	if _, err := istio.ParseRange(c.Istio); c.Istio != "" && err != nil {
		return fn.Invalid("istio", "%v", err)
	}
	codes := changes.IDs()
	for _, rule := range catalog.Rules() {
		codes = append(codes, rule.Code)
	}
	for i, code := range c.Ignore {
		if !slices.Contains(codes, code) {
			return fn.Invalid(fmt.Sprintf("ignore[%d]", i), "no finding has the code %q%s", code, spell.Hint(code, codes))
		}
	}
	return c.validateOnly(codes)
}

// WithLatest spells out the word "latest" in a version or a range.
func WithLatest(version string) string {
	return strings.ReplaceAll(version, "latest", istio.Newest.String())
}

// Run parses every document and returns the faults. The input stays as it is.
func (c *Config) Run(catalog fn.Catalog, in fn.Input) (fn.Findings, error) {
	findings, _, err := c.find(catalog, &in)
	return c.Wanted(findings), err
}

// find returns every finding, wanted or not, and the version or range that it judged.
// It gives in a copy of its set, so that the trees of a unit do not outlive its check.
func (c *Config) find(catalog fn.Catalog, in *fn.Input) (fn.Findings, string, error) {
	if err := in.Set.ParseAll(); err != nil {
		return nil, "", err
	}
	in.Set = in.Set.Copy()
	declared.Read(in)
	version := fromInstalled(c.Istio, *in)
	findings, err := catalog.Check(*in, fn.CheckOptions{Istio: version, Ambient: c.Ambient})
	return findings, version, err
}

// fromInstalled turns one version into the range that leads there from the oldest installed minor, if that is older.
func fromInstalled(version string, in fn.Input) string {
	target, err := istio.ParseMinor(version)
	if err != nil {
		return version
	}
	view := in.Mesh(mesh.Given{})
	installed, _ := istio.Ends(view.Version())
	for _, chart := range view.Charts() {
		installed = cmp.Or(installed, chart.Version)
	}
	switch minor := istio.MinorIn(installed); {
	case minor == 0 || max(minor, istio.Oldest) >= target:
		return version
	case minor < istio.Oldest:
		return istio.Oldest.String() + "-" + version
	default:
		return installed + "-" + version
	}
}

func (c *Config) ignores(finding *fn.Finding) bool {
	ignored := c.Ignore
	if r := finding.Resource; r != nil {
		if r.Implied() != nil {
			r = r.Implied().By
		}
		annotated := strings.Fields(strings.ReplaceAll(r.Annotation(IgnoreAnnotation), ",", " "))
		ignored = append(annotated, ignored...)
	}
	return isNamed(finding, ignored)
}

// isNamed reports whether the words hold the finding's code, or the change that causes it.
func isNamed(finding *fn.Finding, words []string) bool {
	return slices.Contains(words, finding.Rule.Code) || finding.IstioChange != "" && slices.Contains(words, finding.IstioChange)
}
