package replaceenvoyfilters

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// replaces marks what was written in place of an EnvoyFilter's patches with NAMESPACE/NAME, or several with commas.
// Unlike fn.GeneratedBy it gives no config the right to remove the resource.
const replaces = "meshpatch.dev/replaces"

var versionMissing = rules.Add(fn.Rule{
	Code: "replacement-version-unknown", Severity: fn.Error,
	Summary: "No EnvoyFilter was replaced, because the Istio version is unknown.",
	Effect:  "Which APIs exist, and what they generate, depends on the version.",
	Advice:  "Set `version`, such as `version=1.30`.",
})

// job is one pass of the function over the input.
type job struct {
	pass   *fn.Pass
	config *Config
	minors istio.Set
	// cluster is the snapshot, less what the input is about to replace. Replacements are tried out in it, as it never reaches the output.
	cluster *manifest.Set

	// These are read again after each round of edits.
	view    *mesh.Mesh
	filters *envoyfilter.Set
	served  *xds.Model
	chains  map[envoyfilter.Proxy]envoyfilter.Chain
}

// Run replaces patches in rounds, since one replacement can clear the way for another. So a second run finds nothing to do.
func (c *Config) Run(pass *fn.Pass) {
	versions, err := istio.ParseRange(pass.Mesh.Version())
	if err != nil {
		pass.Report(versionMissing, fn.Place{}, "no istiod in the input tells a supported Istio version; set version, such as version=%s", istio.Newest)
		return
	}
	target := istio.Range{First: min(versions.First, istio.Newest), Last: min(versions.Last, istio.Newest)}
	j := &job{pass: pass, config: c, minors: target.Set(), cluster: clusterWithoutReplaced(pass)}
	j.reportMissingTargets()
	for !pass.Failed() {
		j.view, j.chains = j.readMesh(), map[envoyfilter.Proxy]envoyfilter.Chain{}
		j.filters = envoyfilter.Read(j.view, j.minors)
		j.served = xds.New(j.filters)
		if j.reportMalformed(); pass.Failed() {
			return
		}
		plans := j.propose()
		chosen := j.settle(plans)
		if len(chosen) == 0 {
			j.reportKept(plans)
			return
		}
		j.write(chosen)
	}
}

func (j *job) readMesh() *mesh.Mesh { return j.pass.Mesh.WithSnapshot(j.cluster) }

// clusterWithoutReplaced leaves out the cluster's copies of the input's EnvoyFilters, and what an earlier render wrote in their place.
func clusterWithoutReplaced(pass *fn.Pass) *manifest.Set {
	if pass.Live == nil {
		return &manifest.Set{DefaultNamespace: pass.DefaultNamespace}
	}
	inInput := lists.Set(lists.Map(pass.Mesh.Editable(pass.Mesh.List(mesh.EnvoyFilter)), reference))
	cluster := pass.Live.Copy()
	for _, r := range cluster.All() {
		if mesh.KindOf(r) == mesh.EnvoyFilter && inInput[reference(r)] ||
			strings.HasSuffix(r.Identity().Group(), ".istio.io") && r.Kind() != "IstioOperator" && r.Mentions(replaces) && inInput[r.Annotation(replaces)] {
			cluster.Remove(r)
		}
	}
	return cluster
}

func reference(r *manifest.Resource) string {
	return strings.TrimPrefix(r.Namespace()+"/"+r.Name(), "/")
}

// reportMissingTargets counts a replacement as its EnvoyFilter, so that a config still runs once that is gone.
func (j *job) reportMissingTargets() {
	for _, t := range j.config.Targets {
		found := slices.ContainsFunc(j.pass.All(), func(r *manifest.Resource) bool {
			if mesh.KindOf(r) == mesh.EnvoyFilter {
				return t.picks(r.Namespace(), r.Name(), r.Labels())
			}
			return r.Mentions(replaces) && slices.ContainsFunc(strings.Split(replacedBy(r), ","), func(old string) bool {
				namespace, name, qualified := strings.Cut(old, "/")
				if !qualified {
					namespace, name = "", old
				}
				// Pods do not take the EnvoyFilter's labels.
				return old != "" && (t.picks(namespace, name, r.Labels()) || r.Mentions(proxyConfig) && t.picks(namespace, name, t.Labels))
			})
		})
		if !found && !j.config.Optional {
			j.pass.Report(fn.TargetMissing, fn.Place{}, "the input has no EnvoyFilter %s, and nothing that replaced one", t)
		}
	}
}

// replacedBy returns the EnvoyFilters that a resource stands in for, or that its pods do.
func replacedBy(r *manifest.Resource) string {
	return cmp.Or(r.Annotation(replaces), node.Text(r.Root(), "spec", "template", "metadata", "annotations", replaces))
}

// outOfReach says why an EnvoyFilter may not be edited, or gives "".
func (j *job) outOfReach(r *manifest.Resource) string {
	switch {
	case !j.view.InInput(r):
		return "is only in the cluster"
	case !j.targeted(r):
		return "is not among the targets"
	}
	return writtenByAnother(r)
}

func (j *job) targeted(r *manifest.Resource) bool {
	return len(j.config.Targets) == 0 || slices.ContainsFunc(j.config.Targets, func(t Target) bool { return t.picks(r.Namespace(), r.Name(), r.Labels()) })
}

func writtenByAnother(r *manifest.Resource) string {
	if config := r.Annotation(fn.GeneratedBy); config != "" {
		return "would be generated again by " + config
	}
	for _, owner := range node.Items(r.Root(), "metadata", "ownerReferences") {
		return "would be written again by its " + node.Text(owner, "kind")
	}
	return ""
}

func (j *job) targets() []*envoyfilter.Filter {
	return lists.Filter(j.filters.Filters, func(f *envoyfilter.Filter) bool { return j.view.InInput(f.Resource) && j.targeted(f.Resource) })
}

// reportMalformed is for values of the wrong type, in which a patch's purpose cannot be read.
func (j *job) reportMalformed() {
	for _, f := range j.targets() {
		for _, patch := range f.Patches {
			for _, fault := range j.faultsOf(patch) {
				// An unknown name is a scalar. A list or a map there stands where an enum's value belongs.
				if patch.Minors != 0 && (fault.Kind == envoy.Malformed || fault.Kind == envoy.Unknown && (node.IsMap(fault.Node) || node.IsList(fault.Node))) {
					j.pass.Report(fn.Malformed, fn.At(f.Resource, fault.Node), "%s", fault.Text)
				}
			}
		}
	}
}

func (j *job) faultsOf(patch *envoyfilter.Patch) []envoy.Fault {
	if patch.Operation() == "REMOVE" {
		return nil
	}
	target := envoy.Target{Minors: j.minors, Oldest: istio.Release{Minor: j.minors.First()}}
	return target.Verify(patch.Value(), patch.Message())
}

// propose makes a plan for each patch that has a purpose which the function converts.
func (j *job) propose() []*plan {
	var plans []*plan
	for _, f := range j.targets() {
		for _, patch := range f.Patches {
			if job := purposeOf(patch, j.minors); job.converts() {
				plans = append(plans, j.plan(patch, job))
			}
		}
	}
	return plans
}

func (j *job) plan(patch *envoyfilter.Patch, job *purpose) *plan {
	p := &plan{job: j, patch: patch, purpose: job, differences: instances{}, inChain: instances{}}
	if why := writtenByAnother(patch.Resource); why != "" {
		p.refuse(nil, "the EnvoyFilter %s", why)
	}
	p.needs(istio.Fact{Set: job.on}, "replacing it with "+job.api)
	p.valid(patch)
	if patch.ApplyTo() == "HTTP_FILTER" {
		p.filter = patch.ReadHTTPFilter(patch.Value())
	}
	for _, step := range []func(*plan){(*plan).readMatch, (*plan).place, (*plan).checkListener, (*plan).readFilter, converters[job]} {
		if p.refusal == "" {
			step(p)
		}
	}
	return p
}

// settle drops plans until the rest hold together.
func (j *job) settle(plans []*plan) []*plan {
	for chosen := going(plans); len(chosen) > 0; chosen = going(chosen) {
		if keepDependents(chosen); len(going(chosen)) < len(chosen) {
			continue
		}
		if j.compareChains(chosen); len(going(chosen)) == len(chosen) {
			return chosen
		}
	}
	return nil
}

func (j *job) chainOf(proxy envoyfilter.Proxy) envoyfilter.Chain {
	return lazy.Entry(j.chains, proxy, func() envoyfilter.Chain { return j.filters.ChainOf(proxy) })
}

func going(plans []*plan) []*plan { return lists.Filter(plans, (*plan).goes) }
