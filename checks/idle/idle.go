// Package idle finds the EnvoyFilters that are valid and do nothing, or not what they say, because of how they meet the workloads.
package idle

import (
	"fmt"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// doesNothing is the symptom of the faults for which no tool prints an error.
const doesNothing = `envoy ?filter.*(not (being |getting )?(applied|working|work|taking effect)|doesn't (apply|work)|does nothing|no effect|is ignored)`

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "IdleFilters",
	Summary: "Find out why an EnvoyFilter does nothing (check only)",
	Topic:   fn.EnvoyFilters,
	Rules:   &rules,
	Run:     check,
	Page:    "idle-filters.md",
}

// checker is one check of the mesh.
type checker struct {
	*fn.Pass
	filters *envoyfilter.Set
	model   *xds.Model
	// versionKnown is false if the set has every supported minor for that reason. Only what holds on all of them is then a fault.
	versionKnown bool
	// judged is the minors on which a finding holds, unless its rule says otherwise.
	judged istio.Set
	// explained holds the patches whose fault has been reported at another.
	explained map[*envoyfilter.Patch]bool

	gateways     func() []*gateway.Gateway
	chains       func() *envoyfilter.Chains
	additions    func() *additions
	rateLimits   func() rateLimits
	limitService func() *limitService
	mergedField  func() envoyfilter.Indexes[*envoyfilter.Patch]
}

func check(pass *fn.Pass, _ fn.CheckOptions) {
	minors, known := pass.Mesh.Minors()
	if minors &= istio.From(istio.Oldest) & istio.UpTo(envoyfilter.Farthest); minors == 0 {
		return
	}
	c := &checker{Pass: pass, versionKnown: known, explained: map[*envoyfilter.Patch]bool{}}
	c.filters, c.judged = envoyfilter.Shared(pass.Mesh, minors), minors
	c.model, c.chains = xds.New(c.filters), sync.OnceValue(c.filters.Chains)
	c.additions, c.rateLimits, c.mergedField = sync.OnceValue(c.readAdditions), sync.OnceValue(c.readRateLimits), sync.OnceValue(c.readMergedFields)
	c.limitService, c.gateways = sync.OnceValue(c.readLimitService), sync.OnceValue(pass.Mesh.Gateways)
	var clusters []*envoyfilter.Patch
	for _, f := range c.filters.Filters {
		if !pass.Mesh.InInput(f.Resource) || !c.checkAttachment(f) {
			continue
		}
		for _, p := range f.Patches {
			if p.ApplyTo() == "CLUSTER" {
				clusters = append(clusters, p)
			} else {
				c.checkPatch(p)
			}
		}
	}
	for _, f := range c.filters.Extensions() {
		c.checkExtension(f)
	}
	// These come last, since a cluster in the wrong context is reported where it is called.
	for _, p := range clusters {
		c.checkPatch(p)
	}
}

func (c *checker) checkPatch(p *envoyfilter.Patch) {
	if p.Minors == 0 || c.explained[p] || istio.Applies(p.ApplyTo(), p.Operation()).Set == 0 {
		return
	}
	c.judged = p.Minors
	defer func() { c.judged = c.filters.Minors }()
	// What is in a patch that is never applied does no harm yet.
	if c.checkMatch(p) && c.checkAnchor(p) {
		c.checkClusters(p)
		c.checkRateLimits(p)
		c.checkMerge(p)
		c.checkRepeats(p)
	}
}

func (c *checker) report(rule *fn.Rule, f *envoyfilter.Filter, at *node.Node, format string, args ...any) *fn.Finding {
	return c.Report(rule, fn.At(f.Resource, at), format, args...).On(c.judged)
}

// fault is a reason why a filter or a patch is not applied on some minors.
type fault struct {
	rule   *fn.Rule
	at     *node.Node
	minors istio.Set
	text   string
}

// reportFaults reports the faults of something that is meant for some minors, and returns false if they leave it none.
func (c *checker) reportFaults(f *envoyfilter.Filter, faults []fault, meant istio.Set) bool {
	var merged []fault
	var off istio.Set
	for _, each := range faults {
		off |= each.minors
		if i := slices.IndexFunc(merged, func(other fault) bool { return other.text == each.text }); i >= 0 {
			merged[i].minors |= each.minors
		} else {
			merged = append(merged, each)
		}
	}
	if !c.versionKnown && len(merged) > 0 {
		if !meant.Within(off) {
			return true
		}
		merged = []fault{merged[len(merged)-1]}
		merged[0].minors = meant
	}
	for _, each := range merged {
		if !meant.Within(each.minors) {
			each.text = fmt.Sprintf("on Istio %s, %s", each.minors, each.text)
		}
		c.report(each.rule, f, each.at, "%s", each.text).Minors = each.minors
	}
	return !meant.Within(off)
}

// reachOf returns the workloads that a patch reaches on the newest of its minors.
func (c *checker) reachOf(p *envoyfilter.Patch) *xds.Reach {
	for _, r := range slices.Backward(c.model.Reaches(p.Filter)) {
		if r.Minors.Meets(p.Minors) {
			return r
		}
	}
	return c.model.Nowhere()
}
