package main

import (
	"encoding/xml"
	"os"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/lab/internal/finding"
)

type junitSuites struct {
	XMLName xml.Name      `xml:"testsuites"`
	Suites  []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (s *junitSuites) add(suite, name string, failures []string) {
	if len(s.Suites) == 0 || s.Suites[len(s.Suites)-1].Name != suite {
		s.Suites = append(s.Suites, &junitSuite{Name: suite})
	}
	last, entry := s.Suites[len(s.Suites)-1], junitCase{Name: name, Class: suite}
	if len(failures) > 0 {
		entry.Failure = &junitFailure{failures[0], strings.Join(failures, "\n")}
		last.Failures++
	}
	last.Tests, last.Cases = last.Tests+1, append(last.Cases, entry)
}

// writeJUnit also makes a failed case of each other error, so that the file is never green when the command failed.
func writeJUnit(path string, r *labreport.Report, failure error) error {
	var suites junitSuites
	for _, c := range r.Cases {
		failures := c.Failures
		if len(failures) > 0 && c.Answer != nil && c.Answer.Reason != "" {
			failures = append(failures[:len(failures):len(failures)], "Envoy's reason: "+c.Answer.Reason)
		}
		suites.add(c.Test, c.Name, failures)
	}
	for _, f := range r.Findings {
		if f.Severity == string(fn.Error) && f.Code != finding.CaseFailed.Code {
			suites.add("meshpatch-lab", strings.TrimSpace(f.Code+" "+f.Resource), []string{f.Message})
		}
	}
	if failure != nil {
		suites.add("meshpatch-lab", fn.CommandFailed.Code, []string{failure.Error()})
	}
	text, err := xml.MarshalIndent(suites, "", "  ")
	if err != nil {
		return err
	}
	return driver.Plain(os.WriteFile(path, []byte(xml.Header+string(text)+"\n"), 0o666))
}
