package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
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
	Input Input
	// Resources are those that istiod makes config from.
	Resources []*manifest.Resource
	// Context holds those of them that another comparison is about.
	Context map[*manifest.Resource]bool
}

// side is a Version with istiod running on it.
type side struct {
	*proxyconfig.Deployment
	proxies map[string]*proxyconfig.Proxy
	// marks holds those of the configs so far.
	marks map[proxyconfig.Mark]bool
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
	context       map[*manifest.Resource]bool
}

// Compare reports how the config of each proxy of a cluster differs, and with an Envoy how its answers do.
// With isOnly, the cluster must have every proxy that the user has named.
func (c *Comparison) Compare(ctx context.Context, cluster string, before, after Version, isOnly bool) (err error) {
	if c.named == nil {
		c.named, c.tested = map[string]bool{}, map[*suite.Test]bool{}
	}
	d := &clusterDiff{Comparison: c, name: cluster, changes: edits.Compare(before.Resources, after.Resources), seen: map[string]bool{}}
	if len(d.changes) == 0 && !isOnly && c.Tests == nil && c.Workloads == nil {
		return nil
	}
	d.context = map[*manifest.Resource]bool{}
	maps.Copy(d.context, before.Context)
	maps.Copy(d.context, after.Context)
	earlier := &Judge{Envoy: c.Envoy, TrustLua: c.TrustLua, Workloads: c.Workloads}
	if d.before, err = earlier.readSide(before.Input); err != nil {
		return err
	}
	defer d.before.Close()
	if d.after, err = c.readSide(after.Input); err != nil {
		return err
	}
	defer d.after.Close()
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

func (j *Judge) readSide(input Input) (*side, error) {
	d, err := j.open(input)
	if err != nil {
		return nil, err
	}
	s := &side{Deployment: d, proxies: map[string]*proxyconfig.Proxy{}, marks: map[proxyconfig.Mark]bool{}, judge: j}
	for _, p := range d.Proxies {
		if j.Workloads == nil || slices.ContainsFunc(j.Workloads, func(name string) bool { return isNamed(p.Name, name) }) {
			s.proxies[p.Name] = p
		}
	}
	return s, nil
}

func (d *clusterDiff) compare(ctx context.Context, isOnly bool) error {
	d.followRenames()
	names := slices.Concat(slices.Collect(maps.Keys(d.before.proxies)), slices.Collect(maps.Keys(d.after.proxies)))
	names = slices.Compact(slices.Sorted(slices.Values(names)))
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
		if p := cmp.Or(d.after.proxies[name], d.before.proxies[name]); !hasOwnChange && d.context[p.Workload.Resource] {
			continue
		}
		if err := d.compareProxy(ctx, name); err != nil {
			return err
		}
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
