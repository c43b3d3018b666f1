// Package fntest runs a function in tests as the command line would.
package fntest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Result is the outcome of one run.
type Result struct {
	// Output is "" after a failure, and under Check.
	Output   string
	Findings fn.Findings
	// Err is a bad config or unreadable input.
	Err error
}

// Failed reports whether the command would exit with 1 or 2.
func (r Result) Failed() bool { return r.Err != nil || r.Findings.Count(fn.Error) > 0 }

// Codes returns the code of each finding, in order.
func (r Result) Codes() []string {
	var codes []string
	for _, finding := range r.Findings {
		codes = append(codes, finding.Rule.Code)
	}
	return codes
}

// Text returns the error, or the findings a line each.
func (r Result) Text() string {
	if r.Err != nil {
		return r.Err.Error() + "\n"
	}
	var out strings.Builder
	for _, f := range r.Findings {
		parts := []string{string(f.Severity), f.Rule.Code, f.String(), f.Subject.String(), f.Field.String()}
		fmt.Fprintf(&out, "%s: %s\n", strings.Join(strings.Fields(strings.Join(parts, " ")), " "), f.Text())
	}
	return out.String()
}

type settings struct {
	namespace, live, name string
	coverage              mesh.Coverage
}

// Option changes a run.
type Option func(*settings)

// Namespace is the flag -n.
func Namespace(namespace string) Option { return func(s *settings) { s.namespace = namespace } }

// Live is the content of the file given with --live.
func Live(snapshot string) Option { return func(s *settings) { s.live = snapshot } }

// Covering says how much of a cluster the input is.
func Covering(coverage mesh.Coverage) Option { return func(s *settings) { s.coverage = coverage } }

// Named sets the config's name, which is otherwise "test".
func Named(name string) Option { return func(s *settings) { s.name = name } }

func settle(options []Option) settings {
	s := settings{name: "test"}
	for _, option := range options {
		option(&s)
	}
	return s
}

// Run runs the function with the YAML of a spec on a stream.
func Run(t testing.TB, definition *fn.Definition, spec, input string, options ...Option) Result {
	t.Helper()
	s := settle(options)
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %q}\nspec:\n  %s\n",
		config.APIVersion, definition.Kind, s.name, strings.ReplaceAll(spec, "\n", "\n  "))
	return runConfig(definition, text, input, s)
}

func runConfig(definition *fn.Definition, configText, input string, s settings) Result {
	job, err := config.Load("config.yaml", []byte(configText), catalogOf(definition))
	if err != nil {
		return Result{Err: err}
	}
	return runJob(job, input, s)
}

// RunSteps runs steps, such as the fixes that Check suggested.
func RunSteps(t testing.TB, steps []fn.Step, input string, options ...Option) Result {
	t.Helper()
	return runJob(&config.Job{Steps: steps}, input, settle(options))
}

func runJob(job *config.Job, input string, s settings) Result {
	in, err := s.load(input)
	if err != nil {
		return Result{Err: err}
	}
	var result Result
	result.Findings, result.Err = job.Run(in)
	triggered.Note(result.Findings)
	if result.Failed() {
		return result
	}
	pieces, err := in.Set.Stream()
	result.Output, result.Err = string(bytes.Join(pieces, nil)), err
	return result
}

// Part is a function or a check.
type Part interface{ *fn.Definition | *fn.Check }

func catalogOf[P Part](part P) fn.Catalog {
	if definition, isFunction := any(part).(*fn.Definition); isFunction {
		return fn.Catalog{Functions: []*fn.Definition{definition}}
	}
	return fn.Catalog{Checks: []*fn.Check{any(part).(*fn.Check)}}
}

// Check runs one part of "meshpatch check".
func Check[P Part](t testing.TB, part P, input string, checkOptions fn.CheckOptions, options ...Option) Result {
	t.Helper()
	in, err := settle(options).load(input)
	if err != nil {
		return Result{Err: err}
	}
	findings, err := (&check.Config{Istio: checkOptions.Istio, Ambient: checkOptions.Ambient}).Run(catalogOf(part), in)
	triggered.Note(findings)
	return Result{Findings: findings, Err: err}
}

func (s settings) load(input string) (fn.Input, error) {
	in := fn.Input{Set: &manifest.Set{DefaultNamespace: s.namespace}, Coverage: s.coverage}
	if s.live != "" {
		in.Live = &manifest.Set{}
		if err := in.Live.Load("live.yaml", []byte(s.live)); err != nil {
			return in, err
		}
	}
	return in, in.Set.Load("input.yaml", []byte(input))
}

// Load returns the resources of a stream.
func Load(t testing.TB, stream string) *manifest.Set {
	t.Helper()
	in, err := settings{}.load(stream)
	if err != nil {
		t.Fatal(err)
	}
	return in.Set
}

var askedFrom = regexp.MustCompile(`config-starts-running .*set from=([\d.]+)`)

// AskedFrom returns the oldest version that TargetIstio's findings ask for before it wakes dead config, or "".
func (r Result) AskedFrom() string {
	var versions []string
	for _, found := range askedFrom.FindAllStringSubmatch(r.Text(), -1) {
		versions = append(versions, found[1])
	}
	if len(versions) == 0 {
		return ""
	}
	return slices.Min(versions)
}
