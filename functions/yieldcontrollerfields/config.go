// Package yieldcontrollerfields keeps an applier from undoing what controllers write into shipped objects.
package yieldcontrollerfields

import (
	"cmp"
	"fmt"

	"meshpatch.dev/meshpatch/internal/fn"
)

var rules fn.Rules

// Definition describes YieldControllerFields.
var Definition = &fn.Definition{
	Kind:    "YieldControllerFields",
	Topic:   fn.Drift,
	Summary: "Leave to controllers the fields that they write, so that a second apply does not wipe them",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	NextStep: "meshpatch run yield-controller-fields applier=APPLIER -f DIR --diff",
}

// The appliers.
const (
	kubectl    = "kubectl"
	argoCD     = "argocd"
	flux       = "flux"
	configSync = "configsync"
)

// Config is the spec of YieldControllerFields.
type Config struct {
	Applier            string   `json:"applier,omitempty" enum:"kubectl,argocd,flux,configsync" doc:"What applies the output. The default, kubectl, also stands for Helm and kpt live."`
	IstioFailurePolicy string   `json:"istioFailurePolicy,omitempty" enum:"keep,fail" doc:"keep (the default) ships Istio's validators with Ignore, which a first install needs. fail ships the Fail that istiod sets once it runs."`
	Freeze             bool     `json:"freeze,omitempty" doc:"For flux and configsync: never update a webhook configuration that has a field which cannot be dropped."`
	CreateOnly         bool     `json:"createOnly,omitempty" doc:"The applier replaces whole objects, so protect the fields that the manifests leave out too."`
	Applications       []string `json:"applications,omitempty" doc:"The Argo CD Applications, Flux Kustomizations or HelmReleases in the input that get the ignore rules, as name or namespace/name. Omitted means the one Application."`
	Rules              []Rule   `json:"rules,omitempty" doc:"Fields that your own controllers write. They go before the built-in catalogue."`
	Optional           bool     `json:"optional,omitempty" doc:"A rule or application that matches nothing is no error."`
}

// Validate checks the config.
func (c *Config) Validate() error {
	applier := c.applier()
	_, freezes := freezeMarks[applier]
	switch {
	case c.Freeze && !freezes:
		return fn.Invalid("freeze", "%s cannot freeze an object; only flux and configsync can", applier)
	case len(c.Applications) > 0 && !c.EditsDeployers():
		return fn.Invalid("applications", "%s has no ignore rules; set applier to argocd or flux", applier)
	}
	for i, rule := range c.Rules {
		field := fmt.Sprintf("rules[%d]", i)
		if err := rule.validate(field); err != nil {
			return err
		}
		if rule.Action == freeze && !freezes {
			return fn.Invalid(field+".action", "%s cannot freeze an object; use ignore", applier)
		}
	}
	return nil
}

func (c *Config) applier() string { return cmp.Or(c.Applier, kubectl) }

// EditsDeployers is true for the appliers that have ignore rules.
func (c *Config) EditsDeployers() bool { return c.Applier == argoCD || c.Applier == flux }

// Run yields every field that a rule or the catalogue names.
func (c *Config) Run(pass *fn.Pass) {
	y := newYielder(pass, c)
	y.homes, y.appliesAll = y.findHomes(), true
	y.run(func(claim) bool { return true })
}
