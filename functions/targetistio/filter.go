package targetistio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// filter is one EnvoyFilter resource.
type filter struct {
	job      *job
	resource *manifest.Resource
	spec     *node.Node
	workload scope
	priority int
	patches  []*patch
	// from is the minors on which it does what it should, or empty if nothing says.
	from istio.Set
	// reported holds the rules that have had a finding in it.
	reported []rule
}

// patch is one item of configPatches.
type patch struct {
	*filter
	node *node.Node
	pin  pin
	// scope is all that the patch matches. Its minors are those of the target that the pin admits.
	scope
}

func (j *job) readFilters(from istio.Set) {
	for _, r := range j.Select(networking, "EnvoyFilter") {
		f := &filter{job: j, resource: r, spec: node.Get(r.Root(), "spec"), from: from}
		if recorded, err := istio.ParseRange(r.Annotation(writtenFor)); err == nil {
			f.from = recorded.Set()
		}
		f.read()
		j.filters = append(j.filters, f)
	}
}

func (f *filter) read() {
	f.priority, _ = node.Number(f.spec, "priority")
	f.workload, f.patches = f.job.workloads(f.resource, envoy.Get(f.spec, "workload_selector", "labels")), nil
	for _, item := range node.Items(f.list()) {
		p := &patch{filter: f, node: item, pin: f.job.pin(node.Text(envoy.Get(item, "match", "proxy", "proxy_version")))}
		p.scope = p.readScope()
		f.patches = append(f.patches, p)
	}
}

func (f *filter) list() *node.Node { return envoy.Get(f.spec, "config_patches") }

func (f *filter) inRoot() bool { return f.resource.Namespace() == f.job.root }

func (f *filter) generated() bool { return f.resource.Annotation(fn.GeneratedBy) != "" }

// precedes reports whether istiod applies f before other on every target, whichever was created first.
func (f *filter) precedes(other *filter) bool {
	ours, theirs := f.resource.Namespace(), other.resource.Namespace()
	if f.inRoot() && !other.inRoot() && theirs != "" {
		return f.priority <= other.priority
	}
	return (ours == theirs || f.inRoot()) && f.priority < other.priority && f.job.target.Minors.Within(istio.PriorityOrders.Set)
}

// position is a place in the order in which istiod applies patches.
type position struct {
	filter *filter
	index  int
}

func (a position) before(b position) bool {
	if a.filter == b.filter {
		return a.index < b.index
	}
	return a.filter.precedes(b.filter)
}

func (p *patch) position() position {
	return position{p.filter, slices.Index(p.list().Content, p.node)}
}

func (p *patch) applyTo() string { return node.Text(envoy.Get(p.node, "apply_to")) }

func (p *patch) operation() string { return node.Text(p.node, "patch", "operation") }

func (p *patch) merges() bool { return strings.HasPrefix(p.operation(), "MERGE") }

func (p *patch) value() *node.Node { return envoy.Get(p.node, "patch", "value") }

// match follows field names below match.
func (p *patch) match(names ...string) *node.Node {
	return envoy.Get(envoy.Get(p.node, "match"), names...)
}

// walk visits each object in the value.
func (p *patch) walk(visit func(*envoy.Object)) {
	if p.operation() != "REMOVE" {
		envoy.Walk(p.value(), envoy.ValueTypes[p.applyTo()], visit)
	}
}

// target is the releases that the patch has to suit.
func (p *patch) target() envoy.Target {
	return envoy.Target{Minors: p.minors, Oldest: p.job.target.Oldest}
}

// on gives the minors of the patch that a rule is about.
func (p *patch) on(r rule) istio.Set { return p.minors & r.targets }

// mergesInto reports whether the object is the config that the patch merges into a filter, and so need not be complete.
func (p *patch) mergesInto(o *envoy.Object) bool {
	return p.merges() && strings.HasSuffix(p.applyTo(), "_FILTER") && envoy.Unpack(envoy.Get(p.value(), "typed_config")).Body == o.Node
}

func (f *filter) insertAfter(anchor *node.Node, items ...*node.Node) {
	list := f.list()
	list.Content = slices.Insert(slices.Clone(list.Content), slices.Index(list.Content, anchor)+1, items...)
}

func (f *filter) remove(item *node.Node) {
	node.Remove(f.list(), func(each *node.Node) bool { return each == item })
}
