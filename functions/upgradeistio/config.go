// Package upgradeistio takes an install to another version of Istio: its charts, tags and locations, and what the new version needs.
package upgradeistio

import (
	"fmt"
	"regexp"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

var rules fn.Rules

// Port rewrites the input's resources for a range of versions. from is the one on which they work today.
type Port func(pass *fn.Pass, versions, from string)

// Lost finds the settings of the mesh that the install states and istiod never gets.
type Lost func(pass *fn.Pass) fn.Findings

// Define describes UpgradeIstio to the drivers. port is what TargetIstio does, and lost is from the check of settings.
func Define(port Port, lost Lost) *fn.Definition {
	return &fn.Definition{
		Kind:     "UpgradeIstio",
		Topic:    fn.Upgrade,
		Summary:  "Upgrade an install: chart versions, tags and locations, and what keeps today's behavior",
		New:      func() fn.Function { return &Config{port: port, lost: lost} },
		Rules:    &rules,
		NextStep: "meshpatch run upgrade-istio version=VERSION -f DIR --diff",
	}
}

// Config is the spec of an UpgradeIstio.
type Config struct {
	Version    string   `json:"version,omitempty" doc:"The full version to install, such as 1.31.2. Omitted means the installed one, which only moves retired locations."`
	Revision   string   `json:"revision,omitempty" doc:"The revision to upgrade. Omitted means the only one."`
	Accept     []string `json:"accept,omitempty" doc:"The changes of Istio's whose new behavior you take, by the names that the findings give."`
	SkipMinors bool     `json:"skipMinors,omitempty" doc:"Go up by more than one minor, which Istio does not support in place."`

	port Port
	lost Lost
}

var fullVersion = regexp.MustCompile(`^1\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?$`)

// Validate refuses what no chart is published as, and a version whose changes are unknown.
func (c *Config) Validate() error {
	switch minor := istio.MinorIn(c.Version); {
	case c.Version == "":
	case !fullVersion.MatchString(c.Version):
		return fn.Invalid("version", "%q is not a full version such as %s.0", c.Version, istio.Newest)
	case minor > istio.Newest:
		return fn.Invalid("version", "this meshpatch knows what changed up to Istio %s; use a newer one", istio.Newest)
	}
	if c.Revision != "" && !fn.IsDNSLabel(c.Revision) {
		return fn.Invalid("revision", "%q must be up to 63 lowercase letters, digits and inner dashes", c.Revision)
	}
	for i, id := range c.Accept {
		if changes.Lookup(id) == nil && id != unreadSetting {
			return fn.Invalid(fmt.Sprintf("accept[%d]", i), "%q names no change of Istio's; take the name from the finding", id)
		}
	}
	return nil
}
