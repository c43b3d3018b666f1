package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/lab/internal/edits"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
	"meshpatch.dev/meshpatch/lab/internal/table"
)

// generate gives an empty config for a proxy that the side lacks.
func (s *side) generate(name string) (probe.Side, error) {
	p := s.proxies[name]
	if p == nil {
		return probe.Side{Proxy: &proxyconfig.Proxy{}, Config: &proxyconfig.Config{}}, nil
	}
	config, err := s.Generate(p)
	if err != nil {
		return probe.Side{}, err
	}
	config.AddMarks(s.marks)
	s.judge.standIn(p.StandIns...)
	return probe.Side{Proxy: p, Config: config}, nil
}

func (d *clusterDiff) compareProxy(ctx context.Context, name string) error {
	before, err := d.before.generate(name)
	if err != nil {
		return err
	}
	after, err := d.after.generate(name)
	if err != nil {
		return err
	}
	changes := proxyconfig.Changes(name, before.Config, after.Config)
	// The same config behind the same ports gives the same answers.
	if len(changes) == 0 && slices.Equal(before.Proxy.Ports, after.Proxy.Ports) {
		return nil
	}
	d.configDiffers = true
	for _, change := range changes {
		text, err := change.Diff()
		if err != nil {
			return err
		}
		d.Report.ConfigDiffs = append(d.Report.ConfigDiffs, labreport.ConfigDiff{Change: change.Change, Diff: secret.Hide(text)})
	}
	if d.ConfigOnly {
		return nil
	}
	if d.reportSidecarSwitch(name) {
		return nil
	}
	d.before.renames[name] = proxyconfig.RenamedSubsets(before.Config, after.Config)
	before.Config = d.before.renames[name].Apply(before.Config)
	plan := probe.Compare(before, after)
	// Every sidecar has the routes of the whole mesh, and one of them shows how those have changed.
	total := len(plan.Differences)
	plan.Skip(func(each *probe.Difference) bool {
		seen := each.Outbound && d.seen[each.ID]
		d.seen[each.ID] = true
		return seen
	})
	if total > 0 && len(plan.Differences) == 0 {
		return nil
	}
	return d.try(ctx, plan, name)
}

func (d *clusterDiff) try(ctx context.Context, plan *probe.Plan, name string) error {
	var obstacle string
	var trials []*probe.Trial
	var err error
	if d.Envoy == nil {
		obstacle = "no Envoy was found"
	} else {
		trials, err = d.send(ctx, plan, name)
	}
	if refused, ok := errors.AsType[session.RefusedError](err); ok {
		obstacle = refused.Error()
	} else if err != nil {
		return err
	}
	type suspect struct {
		difference *probe.Difference
		issuer     string
	}
	causes := map[suspect]*edits.Edit{}
	causeOf := func(difference *probe.Difference, issuer string) *edits.Edit {
		s := suspect{difference, issuer}
		if _, known := causes[s]; !known && difference != nil {
			causes[s] = edits.Cause(d.changes, difference, issuer)
		}
		return causes[s]
	}
	for _, t := range trials {
		d.Report.Cases = append(d.Report.Cases, &labreport.Case{Name: t.Case.Name, Proxy: name, Before: t.Before, Answer: t.After, Failures: suite.Texts(t.Changes)})
		if t.Changes != nil && !d.skipsWaypoint(name, t) {
			entry := &table.Entry{
				Cluster: d.name, Proxy: name, Case: t.Case, Before: t.Before, After: t.After, Changes: t.Changes,
				Size: t.Size(), ByChance: t.Shared(), Assumed: d.assumed.has(name),
			}
			difference := plan.Cause(t)
			d.entries = append(d.entries, entry)
			d.suspected = append(d.suspected, &suspicion{entry, t, difference, causeOf(difference, t.Issuer())})
		}
	}
	for _, each := range plan.Differences {
		doubt := each.Doubt(d.mayLackRoutes)
		if doubt == "" {
			continue
		}
		var cause *edits.Edit
		if edit := causeOf(each, ""); edit != nil {
			edit.Blame()
			cause = &edits.Edit{Place: edit.PlaceFor(each), Removed: edit.Removed}
		}
		d.NotReached(finding.ChangeNotReached, d.name, cause, "this changes %s of %s, and no request shows how: %s",
			each.What, name, cmp.Or(obstacle, doubt))
	}
	return nil
}

// send returns the trials that both sides have answered. The new config is loaded even without any, since Envoy may reject it.
func (d *clusterDiff) send(ctx context.Context, plan *probe.Plan, name string) (done []*probe.Trial, err error) {
	next := plan.Next(d.MaxRequests - d.sent)
	var sessions [2]*session.Session
	for i, s := range []*side{d.before, d.after} {
		p := s.proxies[name]
		if p == nil || s == d.before && len(next) == 0 {
			continue
		}
		if sessions[i], err = s.loadSteady(ctx, p); err != nil {
			return nil, err
		}
		defer sessions[i].Close()
		s.judge.reportNotRun(sessions[i], nil)
	}
	for ; len(next) > 0; next = plan.Next(d.MaxRequests - d.sent) {
		cases := lists.Map(next, func(t *probe.Trial) suite.Case { return t.Case })
		answers, err := sendToBoth(ctx, sessions, cases, nil)
		if err != nil {
			return done, err
		}
		for i, t := range next {
			t.SetAnswers(answers[0][i], answers[1][i])
			t.Changes = suite.Compare(t.Before, t.After, d.IgnoredHeaders)
		}
		done, d.sent = append(done, next...), d.sent+len(next)
	}
	d.access.LeftOut += plan.LeftOut()
	return done, nil
}

func (s *side) loadSteady(ctx context.Context, p *proxyconfig.Proxy) (*session.Session, error) {
	steady := s.renamed()
	steady.Generator = steadyGenerator{steady.Generator}
	loaded, _, err := s.judge.load(ctx, steady, p, nil)
	return loaded, err
}

// renamed returns a copy of the deployment in which a subset has the name that it has after the change.
func (s *side) renamed() *proxyconfig.Deployment {
	deployment := *s.Deployment
	deployment.Generator = renamingGenerator{s.Generator, s.renames}
	return &deployment
}

type renamingGenerator struct {
	proxyconfig.Generator
	renames map[string]proxyconfig.Renames
}

func (g renamingGenerator) Generate(p *proxyconfig.Proxy, without ...*proxyconfig.Patch) (*proxyconfig.Config, error) {
	config, err := g.Generator.Generate(p, without...)
	return g.renames[p.Name].Apply(config), err
}

// steadyGenerator makes config that gives a request the same answer on every run.
type steadyGenerator struct{ proxyconfig.Generator }

func (g steadyGenerator) Generate(p *proxyconfig.Proxy, without ...*proxyconfig.Patch) (*proxyconfig.Config, error) {
	config, err := g.Generator.Generate(p, without...)
	return probe.Steady(config), err
}

func sendToBoth(ctx context.Context, sessions [2]*session.Session, cases []suite.Case, stubs []suite.Stub) (answers [2][]*labreport.Answer, err error) {
	failures := make(chan error)
	for i, s := range sessions {
		go func() {
			failures <- crash.Guard(func() (err error) {
				answers[i], err = sendAll(ctx, s, cases, stubs)
				return err
			})
		}()
	}
	err = cmp.Or(<-failures, <-failures)
	return answers, err
}

// sendAll takes a nil session for a proxy that the input lacks.
func sendAll(ctx context.Context, s *session.Session, cases []suite.Case, stubs []suite.Stub) ([]*labreport.Answer, error) {
	switch {
	case s == nil:
		return slices.Repeat([]*labreport.Answer{{Closed: table.NoProxy}}, len(cases)), nil
	case s.Rejection != "":
		return slices.Repeat([]*labreport.Answer{{Closed: "Envoy rejects the config"}}, len(cases)), nil
	}
	answers := make([]*labreport.Answer, len(cases))
	for i, c := range cases {
		var err error
		if answers[i], err = send(ctx, s, c.Request, slices.Concat(c.Stubs, stubs)); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return answers, nil
}

func (d *clusterDiff) compareTest(ctx context.Context, test *suite.Test) error {
	if test.Manifests != nil {
		return test.Errorf(-1, "diff cannot use spec.manifests; add them to both inputs with -f")
	}
	var sessions [2]*session.Session
	var upstreams []string
	for i, s := range []*side{d.before, d.after} {
		var err error
		if sessions[i], err = s.judge.startTest(ctx, s.renamed(), test); err != nil {
			return err
		}
		defer sessions[i].Close()
		upstreams = append(upstreams, sessions[i].Upstreams()...)
	}
	// The change may add or remove an upstream.
	if err := checkHosts(test, upstreams); err != nil {
		return err
	}
	answers, err := sendToBoth(ctx, sessions, test.Cases, test.Stubs)
	if err != nil {
		return test.Errorf(-1, "%v", err)
	}
	name := sessions[1].Proxy.Name
	for i, each := range test.Cases {
		before, after := answers[0][i], answers[1][i]
		changes := suite.Compare(before, after, d.IgnoredHeaders)
		d.Report.Cases = append(d.Report.Cases, &labreport.Case{Test: test.Name, Name: each.Name, Proxy: name, Before: before, Answer: after, Failures: suite.Texts(changes)})
		each.Stubs = slices.Concat(each.Stubs, test.Stubs)
		switch {
		case changes != nil:
			d.entries = append(d.entries, &table.Entry{Cluster: d.name, Proxy: name, Case: each, Before: before, After: after, Changes: changes, Cause: test.At(i), Written: true})
		case after.Status == 0 && strings.Contains(after.Closed, "has no listener") && !each.Expect.Closed:
			d.NotReached(finding.ChangeNotReached, d.name, &edits.Edit{Place: test.At(i)}, "neither side takes this request, which is no agreement: %s", after.Closed)
		}
	}
	return nil
}
