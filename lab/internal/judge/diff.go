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
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// Comparison is the work of diff.
type Comparison struct {
	Before, After Input
	Tests         []*suite.Test
	// IgnoredHeaders differ from one request to the next.
	IgnoredHeaders []string
}

// side is one input, with the config of each chosen proxy by its name.
type side struct {
	*proxyconfig.Deployment
	proxies map[string]*proxyconfig.Proxy
	configs map[string]*proxyconfig.Config
	// judge takes the findings. Those on the first input are no fault of the change.
	judge *Judge
}

// Diff reports how each proxy's config differs, and with an Envoy how its answers do.
func (j *Judge) Diff(ctx context.Context, c Comparison) error {
	earlier := &Judge{Envoy: j.Envoy, TrustLua: j.TrustLua, Workloads: j.Workloads}
	before, err := earlier.readSide(c.Before)
	if err != nil {
		return err
	}
	defer before.Close()
	after, err := j.readSide(c.After)
	if err != nil {
		return err
	}
	defer after.Close()
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(before.proxies)), slices.Collect(maps.Keys(after.proxies))))))
	for _, name := range j.Workloads {
		if !slices.ContainsFunc(names, func(found string) bool { return isNamed(found, name) }) {
			_, err := findProxy(after.Deployment, name)
			return err
		}
	}
	if len(names) == 0 {
		return errNoProxy
	}
	for _, name := range names {
		if err := j.diffProxy(ctx, c, before, after, name); err != nil {
			return err
		}
	}
	for _, test := range c.Tests {
		if err := j.diffTest(ctx, c, before, after, test); err != nil {
			return err
		}
	}
	j.standIn(earlier.Report.StandIns...)
	for _, f := range earlier.Findings {
		if f.Rule != finding.ResourceSuspect {
			note := *f
			if note.Message = "before the change, " + f.Message; f.Severity == fn.Error {
				note.Severity = fn.Info
			}
			j.Add(&note)
		}
	}
	return nil
}

func (j *Judge) readSide(input Input) (*side, error) {
	d, err := j.open(input)
	if err != nil {
		return nil, err
	}
	s := &side{Deployment: d, proxies: map[string]*proxyconfig.Proxy{}, configs: map[string]*proxyconfig.Config{}, judge: j}
	for _, p := range d.Proxies {
		if j.Workloads == nil || slices.ContainsFunc(j.Workloads, func(name string) bool { return isNamed(p.Name, name) }) {
			s.proxies[p.Name] = p
			if s.configs[p.Name], err = d.Generate(p); err != nil {
				d.Close()
				return nil, err
			}
		}
	}
	return s, nil
}

func (j *Judge) diffProxy(ctx context.Context, c Comparison, before, after *side, name string) error {
	changes := proxyconfig.Changes(name, cmp.Or(before.configs[name], &proxyconfig.Config{}), cmp.Or(after.configs[name], &proxyconfig.Config{}))
	for _, change := range changes {
		text, err := change.Diff()
		if err != nil {
			return err
		}
		j.Report.ConfigDiffs = append(j.Report.ConfigDiffs, labreport.ConfigDiff{Change: change.Change, Diff: text})
	}
	var cases []suite.Case
	for _, s := range []*side{before, after} {
		if p := s.proxies[name]; p != nil {
			cases = append(cases, probes(p, s.configs[name])...)
			j.standIn(p.StandIns...)
		}
	}
	// The same config behind the same ports gives the same answers.
	if j.Envoy == nil || len(changes) == 0 && (before.proxies[name] == nil || after.proxies[name] == nil || slices.Equal(before.proxies[name].Ports, after.proxies[name].Ports)) {
		return nil
	}
	seen := map[string]bool{}
	cases = slices.DeleteFunc(cases, func(c suite.Case) bool {
		repeated := seen[c.Name]
		seen[c.Name] = true
		return repeated
	})
	var answers [2][]*labreport.Answer
	for i, s := range []*side{before, after} {
		answers[i] = slices.Repeat([]*labreport.Answer{{Closed: "the input has no such proxy"}}, len(cases))
		if p := s.proxies[name]; p != nil {
			running, _, err := s.judge.load(ctx, s.Deployment, p, nil)
			if err != nil {
				return err
			}
			s.judge.reportNotRun(running, nil)
			if answers[i], err = sendAll(ctx, running, cases, nil); err != nil {
				return err
			}
		}
	}
	for i, each := range cases {
		j.compare(c, &labreport.Case{Name: each.Name, Proxy: name, Before: answers[0][i], Answer: answers[1][i]}, fn.Place{})
	}
	return nil
}

func (j *Judge) diffTest(ctx context.Context, c Comparison, before, after *side, test *suite.Test) error {
	if test.Manifests != nil {
		return test.Errorf(-1, "diff cannot use spec.manifests; add them to both inputs with -f")
	}
	var answers [2][]*labreport.Answer
	var upstreams []string
	var name string
	for i, s := range []*side{before, after} {
		running, err := s.judge.startTest(ctx, s.Deployment, test)
		if err != nil {
			return err
		}
		name, upstreams = running.Proxy.Name, append(upstreams, running.Upstreams()...)
		if answers[i], err = sendAll(ctx, running, test.Cases, test.Stubs); err != nil {
			return test.Errorf(-1, "%v", err)
		}
	}
	// The change may add or remove an upstream.
	if err := checkHosts(test, upstreams); err != nil {
		return err
	}
	for i, each := range test.Cases {
		j.compare(c, &labreport.Case{Test: test.Name, Name: each.Name, Proxy: name, Before: answers[0][i], Answer: answers[1][i]}, test.At(i))
	}
	return nil
}

// sendAll closes the session.
func sendAll(ctx context.Context, s *session.Session, cases []suite.Case, stubs []suite.Stub) ([]*labreport.Answer, error) {
	defer s.Close()
	answers := slices.Repeat([]*labreport.Answer{{Closed: "Envoy rejects the config"}}, len(cases))
	for i := 0; i < len(cases) && s.Rejection == ""; i++ {
		var err error
		if answers[i], err = send(ctx, s, cases[i].Request, slices.Concat(cases[i].Stubs, stubs)); err != nil {
			return nil, fmt.Errorf("%s: %w", cases[i].Name, err)
		}
	}
	return answers, nil
}

func (j *Judge) compare(c Comparison, result *labreport.Case, at fn.Place) {
	j.Report.Cases = append(j.Report.Cases, result)
	if result.Failures = suite.Differences(result.Before, result.Answer, c.IgnoredHeaders); result.Failures != nil {
		j.report(finding.AnswerChanged, at, "%s, on %s\n%s", result.Name, result.Proxy, strings.Join(result.Failures, "\n"))
	}
}
