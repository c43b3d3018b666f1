// Package idle finds the EnvoyFilters that are valid and do nothing, or not what they say, because of how they meet the workloads.
// Only check runs its rules. They see the EnvoyFilters as TargetIstio left them.
package idle

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// doesNothing is the symptom of the faults for which no tool prints an error.
const doesNothing = `envoy ?filter.*(not (being |getting )?(applied|working|work|taking effect)|doesn't (apply|work)|does nothing|no effect|is ignored)`

// Definition describes the rules to check and explain.
var Definition = &fn.Definition{
	Kind:    "IdleFilters",
	Summary: "Find out why an EnvoyFilter does nothing (check only)",
	Topic:   fn.EnvoyFilters,
	Rules:   &rules,
	Check:   check,
	Page:    "idle-filters.md",
}

// checker is one check of the mesh.
type checker struct {
	*fn.Pass
	filters *envoyfilter.Set
	model   *xds.Model
	// versionKnown is false if the set has every supported minor for that reason. Only what holds on all of them is then a fault.
	versionKnown bool
	// explained holds the parts whose fault has been reported.
	explained map[part]bool

	// inNamespace holds some workloads of each namespace that a selector has missed in.
	inNamespace map[string][]*mesh.Workload

	gateways    func() []*gateway.Gateway
	filterIndex func() *envoyfilter.FilterIndex
	anchors     func() *envoyfilter.Anchors
	additions   func() *additions
	rateLimits  func() *rateLimits
	mergedField func() envoyfilter.Indexes[*envoyfilter.Patch]
}

func check(pass *fn.Pass, _ fn.CheckOptions) {
	minors, known := pass.Mesh.Minors()
	c := &checker{Pass: pass, versionKnown: known, inNamespace: map[string][]*mesh.Workload{}, gateways: sync.OnceValue(pass.Mesh.Gateways)}
	c.checkProviders()
	if minors &= istio.From(istio.Oldest) & istio.UpTo(envoyfilter.Farthest); minors == 0 {
		return
	}
	c.filters = envoyfilter.Read(pass.Mesh, minors)
	c.model, c.anchors = xds.New(c.filters), sync.OnceValue(c.filters.Anchors)
	c.additions, c.rateLimits, c.mergedField = sync.OnceValue(c.readAdditions), sync.OnceValue(c.readRateLimits), sync.OnceValue(c.readMergedFields)
	c.filterIndex = sync.OnceValue(func() *envoyfilter.FilterIndex {
		return c.filters.FilterIndex(func(*envoyfilter.Patch) bool { return false })
	})
	c.readEarlier()
	var clusters []*envoyfilter.Patch
	for _, f := range c.filters.Filters {
		if !pass.Mesh.InInput(f.Resource) || !c.checkFilter(f) {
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

// checkFilter returns false if there is nothing to say about the filter's patches.
func (c *checker) checkFilter(f *envoyfilter.Filter) bool {
	var applied istio.Set
	for _, p := range f.Patches {
		applied |= p.Minors
	}
	return applied != 0 && !c.explained[part{f.Resource, wholeSpec}] && c.checkAttachment(f, applied)
}

// checkExtension is for a WasmPlugin or a TrafficExtension.
func (c *checker) checkExtension(f *envoyfilter.Filter) {
	if c.explained[part{f.Resource, wholeSpec}] {
		return
	}
	// The other faults of an attachment are about what istiod does with EnvoyFilters.
	faults := slices.DeleteFunc(c.attachmentFaults(f, c.filters.Minors), func(each fault) bool { return each.rule != workloadUnmatched })
	if c.reportFaults(f, faults, c.filters.Minors) && !c.explained[part{f.Resource, 0}] {
		c.checkClusters(f.Patches...)
	}
}

func (c *checker) checkPatch(p *envoyfilter.Patch) {
	if p.Minors == 0 || c.explained[partOf(p)] || istio.Applies(p.ApplyTo(), p.Operation()).Set == 0 {
		return
	}
	// What is in a patch that is never applied does no harm yet.
	if c.checkMatch(p) && c.checkAnchor(p) {
		c.checkClusters(p)
		c.checkRateLimits(p)
		c.checkMerge(p)
		c.checkRepeats(p)
	}
}

// part is a patch by its index, or with wholeSpec all that an EnvoyFilter has outside its patches.
type part struct {
	resource *manifest.Resource
	index    int
}

const wholeSpec = -1

func partOf(p *envoyfilter.Patch) part { return part{p.Resource, p.Index} }

// readEarlier notes the faults that no rewrite has repaired, so that none is reported under a second code.
func (c *checker) readEarlier() {
	c.explained = map[part]bool{}
	for _, f := range c.Earlier {
		unrepaired := f.Severity == fn.Error && f.Rule.Unfixed == "" || f.Rule.Code == "anchor-unmatched"
		if !strings.HasPrefix(f.Rule.Code, "ambient-") && (!unrepaired || !strings.HasPrefix(f.Field, "spec")) {
			continue
		}
		// A TrafficExtension's script counts as its first patch.
		at, inScript := part{resource: f.Resource}, strings.HasPrefix(f.Field, "spec.lua")
		if _, err := fmt.Sscanf(f.Field, "spec.configPatches[%d]", &at.index); err != nil && !inScript || strings.HasPrefix(f.Rule.Code, "ambient-") {
			at.index = wholeSpec
		}
		c.explained[at] = true
	}
}

func (c *checker) report(rule *fn.Rule, f *envoyfilter.Filter, at *node.Node, format string, args ...any) *fn.Finding {
	return c.Report(rule, fn.At(f.Resource, at), format, args...)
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
		c.report(each.rule, f, each.at, "%s", each.text).NotAppliedOn = each.minors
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
