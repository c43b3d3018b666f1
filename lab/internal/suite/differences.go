package suite

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// volatile headers hold a time or a random number, or are about telemetry and timeouts.
var volatile = []string{
	"date", "x-request-id", "x-envoy-upstream-service-time", "x-ratelimit-reset",
	"x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "traceparent", "tracestate",
	"x-envoy-decorator-operation", "x-envoy-expected-rq-timeout-ms", "grpc-timeout",
}

// byRun matches a token's signature and a certificate, which each run makes afresh.
var byRun = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+|Hash=[0-9a-f]{64}|-----BEGIN[^;]*?END%20CERTIFICATE-----(%0A)?`)

// VariesByRun reports whether a header's value is another on each run.
func VariesByRun(value string) bool { return byRun.MatchString(value) }

// Change is one thing that differs between two answers.
type Change struct {
	What, Was, Is string
	// Header names it, if it is a header. That is one which the client gets, unless the backend or another server does.
	Header              string
	ToBackend, ToServer bool
}

func (c Change) String() string { return fmt.Sprintf("%s: was %s, is %s", c.What, c.Was, c.Is) }

// Texts gives each change as a line.
func Texts(changes []Change) []string {
	return lists.Map(changes, Change.String)
}

type differences struct {
	ignored []string
	// receiver holds who gets the message that is being compared.
	receiver Change
	found    []Change
}

func (d *differences) check(what, before, after string) {
	if before != after {
		c := d.receiver
		c.What, c.Was, c.Is = what, byRun.ReplaceAllString(before, "..."), byRun.ReplaceAllString(after, "...")
		d.found = append(d.found, c)
	}
}

// Compare looks at what the client and the upstreams saw. Envoy's reasons and logs do not count, apart from Lua errors.
func Compare(before, after *labreport.Answer, ignoredHeaders []string) []Change {
	d := &differences{ignored: slices.Concat(volatile, ignoredHeaders)}
	switch {
	case before.Status != after.Status:
		explained := func(a *labreport.Answer) string { return strings.TrimSuffix(Status(a)+" ("+a.Reason+")", " ()") }
		d.check("status", explained(before), explained(after))
	case before.Status != 0:
		d.check("connection", cmp.Or(before.Closed, "open"), cmp.Or(after.Closed, "open"))
		d.message("", before.Headers, after.Headers, before.Body, after.Body)
	}
	d.receiver = Change{ToBackend: true}
	d.calls("backend", optional(before.Backend), optional(after.Backend))
	d.receiver = Change{ToServer: true}
	d.calls("other upstreams", before.Calls, after.Calls)
	// The text of an error holds a line number, which any rewrite may move.
	if len(before.LuaErrors) != len(after.LuaErrors) {
		d.check("Lua errors", Values(before.LuaErrors), Values(after.LuaErrors))
	}
	return d.found
}

func optional(call *labreport.Call) []labreport.Call {
	if call == nil {
		return nil
	}
	return []labreport.Call{*call}
}

func (d *differences) calls(what string, before, after []labreport.Call) {
	clusters := func(calls []labreport.Call) string {
		names := lists.Map(calls, func(call labreport.Call) string { return call.Cluster })
		return cmp.Or(strings.Join(names, ", "), NoBackend)
	}
	if clusters(before) != clusters(after) || len(before) != len(after) {
		d.check(what, clusters(before), clusters(after))
		return
	}
	for i, now := range after {
		then, to := before[i], " to "+now.Host
		d.check("request"+to, then.Method+" "+then.Path, now.Method+" "+now.Path)
		d.check("descriptors"+to, Values(then.Descriptors), Values(now.Descriptors))
		d.message(to, then.Headers, now.Headers, then.Body, now.Body)
	}
}

func (d *differences) message(to string, before, after labreport.Headers, bodyBefore, bodyAfter string) {
	both := labreport.Headers{}
	maps.Copy(both, before)
	maps.Copy(both, after)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if name == "content-length" && bodyBefore != bodyAfter {
			continue
		}
		if !slices.ContainsFunc(d.ignored, func(other string) bool { return strings.EqualFold(name, other) }) {
			d.receiver.Header = name
			d.check("header "+name+to, Values(before[name]), Values(after[name]))
		}
	}
	d.receiver.Header = ""
	if bodyBefore != bodyAfter {
		d.found = append(d.found, Change{What: "body" + to, Was: Excerpt(bodyBefore), Is: Excerpt(bodyAfter)})
	}
}
