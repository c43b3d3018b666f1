package judge

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// Test runs the cases of each Test on an Envoy of its own.
func (j *Judge) Test(ctx context.Context, input Input, tests []*suite.Test) error {
	return j.eachTest(input, tests, func(d *proxyconfig.Deployment, test *suite.Test) error {
		s, err := j.startTest(ctx, d, test)
		if err != nil {
			return err
		}
		defer s.Close()
		if err := checkHosts(test, s.Upstreams()); err != nil {
			return err
		}
		entry, err := j.describe(s.Proxy, s.Config)
		if err != nil {
			return err
		}
		entry.Loaded = s.Rejection == ""
		for i, c := range test.Cases {
			result := &labreport.Case{Test: test.Name, Name: c.Name, Proxy: s.Proxy.Name}
			j.Report.Cases = append(j.Report.Cases, result)
			if s.Rejection != "" {
				entry.Rejections, result.Failures = []string{s.Rejection}, []string{"not sent, because Envoy rejects the config"}
				continue
			}
			if result.Answer, err = send(ctx, s, c.Request, slices.Concat(c.Stubs, test.Stubs)); err != nil {
				return test.Errorf(i, "%v", err)
			}
			if result.Failures = c.Expect.Check(result.Answer, s.Names); result.Failures != nil {
				j.report(finding.CaseFailed, test.At(i), "%s\n%s\nEnvoy's reason: %s",
					c.Name, strings.Join(result.Failures, "\n"), cmp.Or(result.Answer.Reason, "none"))
			}
		}
		return nil
	})
}

// send takes a port that the proxy does not serve for an answer, since the manifests may be at fault and not the case.
func send(ctx context.Context, s *session.Session, request suite.Request, stubs []suite.Stub) (*labreport.Answer, error) {
	answer, err := s.Send(ctx, request, stubs)
	if errors.As(err, new(session.NoListenerError)) {
		return &labreport.Answer{Closed: err.Error()}, nil
	}
	return answer, err
}

// eachTest keeps istiod running from one Test to the next while they have the same manifests.
func (j *Judge) eachTest(input Input, tests []*suite.Test, run func(*proxyconfig.Deployment, *suite.Test) error) error {
	for len(tests) > 0 {
		count := slices.IndexFunc(tests, func(test *suite.Test) bool { return !slices.Equal(test.Manifests, tests[0].Manifests) })
		if count < 0 {
			count = len(tests)
		}
		d, err := j.open(input, tests[0].Manifests...)
		if err != nil {
			return err
		}
		for _, test := range tests[:count] {
			if err == nil {
				err = run(d, test)
			}
		}
		d.Close()
		if err != nil {
			return err
		}
		tests = tests[count:]
	}
	return nil
}

// startTest refuses to go without a filter unless the Test says so, as a case could pass that would fail in the pod.
func (j *Judge) startTest(ctx context.Context, d *proxyconfig.Deployment, test *suite.Test) (*session.Session, error) {
	p, err := findProxy(d, test.Workload)
	if err != nil {
		return nil, test.Errorf(-1, "spec.workload: %v", err)
	}
	files := map[string][]byte{}
	for name, path := range test.Files {
		if files[name], err = os.ReadFile(path); err != nil {
			return nil, test.Errorf(-1, "spec.files: %v", driver.Plain(err))
		}
	}
	s, _, err := j.load(ctx, d, p, files)
	if err != nil {
		return nil, err
	}
	for _, filter := range s.Plan.NotRun {
		if !slices.Contains(test.Without, filter.Name) {
			s.Close()
			return nil, test.Errorf(-1, "the lab cannot run the filter %s of %s, because %s; "+
				"give a local copy of a file in spec.files, pass --trust-lua for a script that you trust, or list the filter in spec.without",
				filter.Name, p.Name, filter.Reason)
		}
	}
	j.reportNotRun(s, test.Without)
	return s, nil
}

// checkHosts refuses a misspelt upstream, whose stub would never answer and which would never be called.
func checkHosts(test *suite.Test, known []string) error {
	check := func(index int, stubs []suite.Stub, hosts []string) error {
		for _, stub := range stubs {
			hosts = append(slices.Clip(hosts), stub.Host)
		}
		for _, host := range hosts {
			if !slices.Contains(known, host) {
				return test.Errorf(index, "the proxy has no cluster for %s%s", host, cmp.Or(spell.Hint(host, known), "; name a Service's full host, or a cluster"))
			}
		}
		return nil
	}
	faults := []error{check(-1, test.Stubs, nil)}
	for i, c := range test.Cases {
		faults = append(faults, check(i, c.Stubs, c.Expect.NotCalled))
	}
	return cmp.Or(faults...)
}
