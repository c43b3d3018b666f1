// Package targetistio makes EnvoyFilters and other Istio resources right for one Istio version or a range of them.
package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Definition describes TargetIstio to the drivers.
var Definition = &fn.Definition{
	Kind:    "TargetIstio",
	Topic:   fn.EnvoyFilters,
	Summary: "Rewrite EnvoyFilters for an Istio version or range, or say why that cannot be done",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rewrite.Rules,
	Check:   check,

	NextStep: "meshpatch check --istio VERSION -f DIR",
}

// Config is the spec of a TargetIstio.
type Config struct {
	Version       string `json:"version,omitempty" doc:"The target: 1.14, 1.14.6, or a range such as 1.14-1.22. Omitted means that of the istiod in the input."`
	From          string `json:"from,omitempty" doc:"The Istio version on which the input does what it should. Omitted means that it is inferred."`
	RootNamespace string `json:"rootNamespace,omitempty" doc:"The namespace whose EnvoyFilters reach the whole mesh. Omitted means that of the istiod in the input, or istio-system."`
}

// Validate refuses what is not a version.
func (c *Config) Validate() error {
	if _, err := istio.ParseRange(c.Version); err != nil && c.Version != "" {
		return fn.Invalid("version", "%v", err)
	}
	if _, err := istio.ParseMinor(c.From); err != nil && c.From != "" {
		return fn.Invalid("from", "%v", err)
	}
	return nil
}

// Run applies the rule table.
func (c *Config) Run(pass *fn.Pass) {
	if err := c.port(pass); err != nil {
		pass.Report(versionUnknown.Rule, fn.Place{}, "%v; set version, such as version=%s", err, istio.Newest)
	}
}

// Port is Run for a range of versions, as a part of another function's pass.
func Port(pass *fn.Pass, versions, from string) {
	own := pass.Mesh
	pass.Mesh = own.Across(versions)
	(&Config{Version: versions, From: from}).Run(pass)
	pass.Mesh = own
}

func check(pass *fn.Pass, options fn.CheckOptions) {
	config := &Config{Version: options.Istio}
	needsVersion := func(r *manifest.Resource) bool {
		return mesh.KindOf(r) == mesh.EnvoyFilter || envoyfilter.ExtensionScript(r) != nil
	}
	if err := config.port(pass); err != nil && slices.ContainsFunc(pass.Mesh.Editable(pass.Mesh.List(mesh.EnvoyFilter, mesh.TrafficExtension)), needsVersion) {
		pass.Report(versionUnknown.Rule, fn.Place{}, "%v", err)
	}
	pass.Suggest(config)
}

// Given tells the other steps of a Pipeline the version and the root namespace.
func (c *Config) Given() mesh.Given {
	return mesh.Given{Version: c.Version, RootNamespace: c.RootNamespace}
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	if c.From != "" {
		return ""
	}
	return "every EnvoyFilter is meant to take effect, also one that your Istio skips today; set from to the version that you run"
}
