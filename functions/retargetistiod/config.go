// Package retargetistiod points every reference to Istio's control plane at one istiod,
// moves that istiod on request, and finds the webhooks that an earlier one left in the cluster.
package retargetistiod

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/fn"
)

var rules fn.Rules

// Definition describes RetargetIstiod.
var Definition = &fn.Definition{
	Kind:    "RetargetIstiod",
	Topic:   fn.Webhooks,
	Summary: "Point webhooks, proxies and RBAC at the right istiod, and find stale webhooks",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	NextStep: fn.CheckWithLive,
}

// Config is the spec of RetargetIstiod.
type Config struct {
	Istiod        Istiod   `json:"istiod,omitzero" doc:"The control plane to point at. Omitted means the one in the input. If it differs from that one, the control plane is moved."`
	From          string   `json:"from,omitempty" doc:"The revision to move or to point away from. If the input also holds the istiod of istiod.revision, only namespaces and workloads move."`
	Namespaces    []string `json:"namespaces,omitempty" doc:"With from and istiod.revision, move only the workloads of these namespaces to that revision, and leave the control planes alone."`
	RootNamespace string   `json:"rootNamespace,omitempty" doc:"The mesh's root namespace. Omitted means that it follows istiod, unless that would change the reach of a policy."`
	AdoptStale    bool     `json:"adoptStale,omitempty" doc:"With --live, emit a corrected copy of each stale webhook configuration, so that the apply repairs it."`
	Optional      bool     `json:"optional,omitempty" doc:"Succeed when the input has neither an istiod nor a reference to one."`
}

// Istiod names a control plane.
type Istiod struct {
	Namespace string `json:"namespace,omitempty" doc:"Its namespace. Omitted means that of the istiod in the input."`
	Revision  string `json:"revision,omitempty" doc:"Its revision, or default. Omitted means that of the istiod in the input."`
}

// maxRevision leaves room for "istiod-" in the name of a Service.
const maxRevision = 63 - len("istiod-")

// Validate checks that the names are ones that Kubernetes accepts.
func (c *Config) Validate() error {
	for _, field := range []struct{ path, value string }{
		{"istiod.namespace", c.Istiod.Namespace}, {"istiod.revision", c.Istiod.Revision},
		{"from", c.From}, {"rootNamespace", c.RootNamespace},
	} {
		if field.value != "" && !fn.IsDNSLabel(field.value) {
			return fn.Invalid(field.path, "%q must be up to 63 lowercase letters, digits and inner dashes", field.value)
		}
	}
	for i, namespace := range c.Namespaces {
		if !fn.IsDNSLabel(namespace) {
			return fn.Invalid(fmt.Sprintf("namespaces[%d]", i), "%q must be up to 63 lowercase letters, digits and inner dashes", namespace)
		}
	}
	if len(c.Namespaces) > 0 && (c.From == "" || c.Istiod.Revision == "" || c.From == c.Istiod.Revision) {
		return fn.Invalid("namespaces", "needs two revisions: the old one in from, and the new one in istiod.revision")
	}
	if len(c.Istiod.Revision) > maxRevision {
		return fn.Invalid("istiod.revision", "must be at most %d characters, to fit in the name of istiod's Service", maxRevision)
	}
	return nil
}

// Run repairs the input, then compares it with the cluster.
func (c *Config) Run(pass *fn.Pass) {
	if c.AdoptStale && pass.Live == nil {
		pass.Report(snapshotMissing, fn.Place{}, "adoptStale finds nothing new without --live; dump the cluster with: %s", snapshotCommand)
	}
	audit := &audit{adopt: c.AdoptStale}
	if repair := c.resolve(survey(pass)); repair != nil && !pass.Failed() {
		repair.run()
		audit.targets, audit.moves = []target{{plane: repair.to}}, repair.moves
	}
	if !pass.Failed() {
		audit.run(pass)
	}
}

// check repairs the references to each revision that has exactly one istiod.
func check(pass *fn.Pass, _ fn.CheckOptions) {
	world := survey(pass)
	candidates, audit := world.planes, &audit{}
	if len(candidates) == 0 {
		candidates = world.livePlanes
	}
	for _, candidate := range candidates {
		if candidate.namespace == "" || len(matching(candidates, Istiod{Revision: candidate.revision})) > 1 {
			continue
		}
		config := &Config{}
		if len(candidates) > 1 || len(world.planes) == 0 {
			config.Istiod = Istiod{Namespace: candidate.namespace, Revision: candidate.revision}
		}
		newRepair(world, config, candidate, candidate).run()
		pass.Suggest(config)
		audit.targets = append(audit.targets, target{candidate, config})
	}
	audit.run(pass)
}

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	return "the istiod in the input is the one to call, and not another that is installed separately"
}
