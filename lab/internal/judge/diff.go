package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/lab/internal/edits"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/suite"
	"meshpatch.dev/meshpatch/lab/internal/table"
)

// Comparison is the work of diff, over one cluster or several.
type Comparison struct {
	*Judge
	// Start runs istiod on a mesh.
	Start func(*mesh.Mesh) (*proxyconfig.Deployment, error)
	Tests []*suite.Test
	// IgnoredHeaders differ from one request to the next.
	IgnoredHeaders []string
	// MaxRequests bounds those that are made up.
	MaxRequests int
	// ConfigOnly is true if the user wants no request sent, so that a change which none reaches is no error.
	ConfigOnly bool

	access  labreport.Access
	entries []*table.Entry
	sent    int
	// named holds the items of Workloads and the Tests that some cluster had a proxy for.
	named  map[string]bool
	tested map[*suite.Test]bool
}

// Version is one input of a cluster.
type Version struct {
	Input fn.Input
	// Context holds the resources that another comparison is about.
	Context map[*manifest.Resource]bool
}

// side is a Version with istiod running on it.
type side struct {
	*proxyconfig.Deployment
	input   fn.Input
	proxies map[string]*proxyconfig.Proxy
	// marks holds those of the configs so far.
	marks map[proxyconfig.Mark]bool
	// renames gives, by proxy, the names that the first input's subsets have in the second.
	renames map[string]proxyconfig.Renames
	// judge takes the findings. Those on the first input are no fault of the change.
	judge *Judge
}

// clusterDiff is the work on one cluster.
type clusterDiff struct {
	*Comparison
	name          string
	before, after *side
	changes       []*edits.Change
	// seen holds the differences in outbound traffic that an earlier sidecar had.
	seen          map[string]bool
	configDiffers bool
	mayLackRoutes bool
	context       map[*manifest.Resource]bool
	assumed       assumptions
	suspected     []*suspicion
}

// Compare reports how the config of each proxy of a cluster differs, and with an Envoy how its answers do.
// With isOnly, the cluster must have every proxy that the user has named.
func (c *Comparison) Compare(ctx context.Context, cluster string, before, after Version, isOnly bool) (err error) {
	if c.named == nil {
		c.named, c.tested = map[string]bool{}, map[*suite.Test]bool{}
	}
	d := &clusterDiff{Comparison: c, name: cluster, seen: map[string]bool{}}
	now := after.Input.Mesh(mesh.Given{})
	d.changes = edits.Compare(edits.Resources(before.Input.Mesh(mesh.Given{})), edits.Resources(now))
	if len(d.changes) == 0 && !isOnly && c.Tests == nil && c.Workloads == nil {
		return nil
	}
	d.mayLackRoutes = now.IsPartial() || now.RoutesAreGenerated()
	d.context = map[*manifest.Resource]bool{}
	maps.Copy(d.context, before.Context)
	maps.Copy(d.context, after.Context)
	earlier := &Judge{Envoy: c.Envoy, TrustLua: c.TrustLua}
	defer d.close()
	if err := d.open(earlier, before.Input, after.Input); err != nil {
		return err
	}
	if err := d.assumeWorkloads(); err != nil {
		return err
	}
	if len(d.assumed.resources) > 0 {
		d.close()
		if err := d.open(earlier, before.Input, after.Input); err != nil {
			return err
		}
	}
	if err := d.compare(ctx, isOnly); err != nil {
		return err
	}
	c.standIn(earlier.Report.StandIns...)
	for _, f := range earlier.Findings {
		if f.Rule != finding.ResourceSuspect {
			note := *f
			note.Message = "before the change, " + f.Message
			if f.Severity == fn.Error {
				note.Severity = fn.Info
			}
			c.Add(&note)
		}
	}
	return nil
}

func (d *clusterDiff) open(earlier *Judge, before, after fn.Input) (err error) {
	if d.before, err = d.readSide(earlier, before); err != nil {
		return err
	}
	d.after, err = d.readSide(d.Judge, after)
	return err
}

func (d *clusterDiff) close() {
	for _, s := range []*side{d.before, d.after} {
		if s != nil {
			s.Close()
		}
	}
	d.before, d.after = nil, nil
}

// readSide starts istiod on an input, with the assumed resources and any others added.
func (d *clusterDiff) readSide(j *Judge, in fn.Input, more ...*manifest.Resource) (*side, error) {
	whole := in
	if more = slices.Concat(more, d.assumed.resources); len(more) > 0 {
		whole.Context = manifest.View(slices.Concat(cmp.Or(in.Context, &manifest.Set{}).All(), more))
	}
	deployment, err := j.open(func(...string) (*proxyconfig.Deployment, error) {
		deployment, err := d.Start(whole.Mesh(mesh.Given{}))
		if err == nil && in.Err() != nil {
			deployment.Close()
		}
		return deployment, cmp.Or(in.Err(), err)
	})
	if err != nil {
		return nil, err
	}
	s := &side{Deployment: deployment, input: in, proxies: map[string]*proxyconfig.Proxy{}, marks: map[proxyconfig.Mark]bool{}, judge: j}
	s.renames = map[string]proxyconfig.Renames{}
	for _, p := range s.Proxies {
		if d.Workloads == nil || slices.ContainsFunc(d.Workloads, func(name string) bool { return isNamed(p.Name, name) }) {
			s.proxies[p.Name] = p
		}
	}
	// No Test is meant for an assumed proxy.
	s.Proxies = slices.DeleteFunc(slices.Clone(s.Proxies), func(p *proxyconfig.Proxy) bool { return d.assumed.has(p.Name) })
	return s, nil
}

func (d *clusterDiff) compare(ctx context.Context, isOnly bool) error {
	d.followRenames()
	names := slices.Concat(slices.Collect(maps.Keys(d.before.proxies)), slices.Collect(maps.Keys(d.after.proxies)))
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	// A difference in outbound routes is shown on the first sidecar that has it, which had better be a real one.
	names = slices.Concat(slices.DeleteFunc(names, d.assumed.has), d.assumed.proxies)
	for _, name := range d.Workloads {
		if slices.ContainsFunc(names, func(found string) bool { return isNamed(found, name) }) {
			d.named[name] = true
		} else if isOnly {
			_, err := findProxy(d.after.Deployment, name)
			return err
		}
	}
	if len(names) == 0 && isOnly {
		return errNoProxy
	}
	hasOwnChange := slices.ContainsFunc(d.changes, func(c *edits.Change) bool { return !d.context[c.Resource()] })
	for _, name := range names {
		// What the context does to its own proxies is shown where it is compared.
		if p := cmp.Or(d.after.proxies[name], d.before.proxies[name]); p == nil || !hasOwnChange && d.context[p.Workload.Resource] {
			continue
		}
		if err := d.compareProxy(ctx, name); err != nil {
			return err
		}
	}
	if err := d.proveCauses(ctx); err != nil {
		return err
	}
	for _, test := range d.Tests {
		if _, err := findProxy(d.after.Deployment, test.Workload); err != nil && !isOnly {
			continue
		}
		d.tested[test] = true
		if err := d.compareTest(ctx, test); err != nil {
			return err
		}
	}
	if d.Workloads != nil {
		return nil
	}
	return d.reportUnapplied()
}

// NotReached reports a change whose effect is not known. The edit may be nil.
func (c *Comparison) NotReached(rule *fn.Rule, cluster string, edit *edits.Edit, format string, args ...any) {
	edit = cmp.Or(edit, &edits.Edit{})
	entry := labreport.NotReached{Cluster: cluster, Message: secret.Hide(fmt.Sprintf(format, args...)), Source: table.SourceAt(edit.Place, edit.Removed)}
	// One line often makes the same difference in many places.
	isKnown := func(other labreport.NotReached) bool {
		return other.Cluster == cluster && other.Source == entry.Source && (entry.File != "" || other.Message == entry.Message)
	}
	if !c.ConfigOnly && !slices.ContainsFunc(c.access.NotReached, isKnown) {
		c.access.NotReached = append(c.access.NotReached, entry)
		c.report(rule, edit.Place, "%s", strings.TrimPrefix(cluster+": "+entry.Message, ": "))
	}
}

// maxLike is how many further requests of a row its finding names.
const maxLike = 3

// Finish folds the requests with another answer, and reports each row.
func (c *Comparison) Finish() ([]*table.Row, error) {
	for _, name := range c.Workloads {
		if !c.named[name] {
			return nil, fmt.Errorf("no cluster has a proxy %s", name)
		}
	}
	for _, test := range c.Tests {
		if !c.tested[test] {
			return nil, test.Errorf(-1, "spec.workload: no cluster has exactly one such proxy")
		}
	}
	rows := table.Fold(c.entries)
	for _, row := range rows {
		c.access.Rows = append(c.access.Rows, row.Report())
		first := row.Entries[0]
		lines := []string{fmt.Sprintf("%s: %s, on %s", row.Kind, first.Case.Name, strings.TrimSuffix(first.Proxy+" in "+first.Cluster, " in "))}
		for _, change := range first.Changes {
			lines = append(lines, change.String())
		}
		if first.Unproven {
			lines = append(lines, "this is one of several changes, and none that was put back alone gave the old answer")
		}
		for _, like := range row.Entries[1:min(len(row.Entries), 1+maxLike)] {
			lines = append(lines, "like it: "+like.Case.Name)
		}
		c.report(finding.AnswerChanged, first.Cause, "%s", strings.Join(lines, "\n"))
	}
	if c.access.LeftOut > 0 {
		c.report(finding.ChangeNotFullyTried, fn.Place{}, "%d requests were left out, past the %d of --max-requests", c.access.LeftOut, c.MaxRequests)
	}
	c.Report.Access = &c.access
	return rows, nil
}
