package suite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// Names reports whether a host or cluster name in a Test stands for the cluster.
type Names func(name, cluster string) bool

type failures []string

func (f *failures) check(ok bool, what, expected, got string) {
	if !ok {
		*f = append(*f, fmt.Sprintf("%s: expected %s, got %s", what, expected, got))
	}
}

// Check returns a sentence for each expectation that the answer does not meet.
func (e Expect) Check(a *labreport.Answer, names Names) []string {
	var f failures
	switch {
	case e.Closed:
		f.check(a.Status == 0, "response", "none", Status(a))
	case e.Status != 0:
		f.check(a.Status == e.Status, "status", strconv.Itoa(e.Status), Status(a))
	case !e.Empty():
		// An absent header must not pass because nothing came at all.
		f.check(a.Status != 0, "response", "one", Status(a))
	}
	f.check(a.Status == 0 || a.Closed == "", "body", "a whole one", "a part ("+a.Closed+")")
	f.headers("header", e.Headers, e.PresentHeaders, e.AbsentHeaders, a.Headers)
	if e.Body != nil {
		f.check(a.Body == *e.Body, "body", strconv.Quote(*e.Body), Excerpt(a.Body))
	}
	f.check(strings.Contains(a.Body, e.BodyContains), "body", "one with "+strconv.Quote(e.BodyContains), Excerpt(a.Body))
	f.check(strings.HasPrefix(a.Reason, e.Reason), "reason", e.Reason, cmp.Or(a.Reason, "none"))
	e.checkUpstreams(&f, a, names)
	if e.AccessLogLines != nil {
		f.check(len(a.AccessLog) == *e.AccessLogLines, "access log lines", strconv.Itoa(*e.AccessLogLines), strconv.Itoa(len(a.AccessLog)))
	}
	expected := func(text string) bool { return e.LuaError != "" && strings.Contains(text, e.LuaError) }
	f.check(e.LuaError == "" || slices.ContainsFunc(a.LuaErrors, expected), "Lua error", strconv.Quote(e.LuaError), "no such error")
	for _, text := range a.LuaErrors {
		if !expected(text) {
			f = append(f, "Lua error: "+text)
		}
	}
	return f
}

func (e Expect) checkUpstreams(f *failures, a *labreport.Answer, names Names) {
	calls := a.Calls
	if a.Backend == nil {
		needed := e.BackendPath != "" || e.BackendHeaders != nil || e.PresentBackendHeaders != nil || e.AbsentBackendHeaders != nil
		f.check(!needed && cmp.Or(e.Backend, NoBackend) == NoBackend, "backend", cmp.Or(e.Backend, "one"), NoBackend)
	} else {
		f.check(e.Backend == "" || names(e.Backend, a.Backend.Cluster), "backend", e.Backend, a.Backend.Host)
		f.check(e.BackendPath == "" || e.BackendPath == a.Backend.Path, "backend's path", e.BackendPath, a.Backend.Path)
		f.headers("backend's header", e.BackendHeaders, e.PresentBackendHeaders, e.AbsentBackendHeaders, a.Backend.Headers)
		calls = append(slices.Clone(calls), *a.Backend)
	}
	called := func(host string) bool {
		return slices.ContainsFunc(calls, func(call labreport.Call) bool { return names(host, call.Cluster) })
	}
	for _, host := range e.Called {
		f.check(called(host), host, "a request", "none")
	}
	for _, host := range e.NotCalled {
		f.check(!called(host), host, "no request", "one")
	}
}

func (f *failures) headers(what string, exact *Headers, present, absent []string, got labreport.Headers) {
	want := labreport.Headers{}
	for _, line := range Lines(exact) {
		want[line.Name] = append(want[line.Name], line.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		f.check(slices.Equal(want[name], got[name]), what+" "+name, Values(want[name]), Values(got[name]))
	}
	for _, name := range present {
		name = strings.ToLower(name)
		f.check(got[name] != nil, what+" "+name, "one", "none")
	}
	for _, name := range absent {
		name = strings.ToLower(name)
		f.check(got[name] == nil, what+" "+name, "none", Values(got[name]))
	}
}

// Status gives the status of an answer for a message.
func Status(a *labreport.Answer) string {
	if a.Status == 0 {
		return "no response (" + a.Closed + ")"
	}
	return strconv.Itoa(a.Status)
}

// Values gives the lines of a header for a message.
func Values(lines []string) string {
	switch len(lines) {
	case 0:
		return "none"
	case 1:
		return strconv.Quote(lines[0])
	}
	return fmt.Sprintf("%q", lines)
}

// Excerpt quotes the start of a body.
func Excerpt(body string) string {
	const limit = 200
	if len(body) > limit {
		return strconv.Quote(body[:limit]) + "..."
	}
	return strconv.Quote(body)
}
