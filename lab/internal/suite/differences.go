package suite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// volatile headers hold a time or a random number.
var volatile = []string{
	"date", "x-request-id", "x-envoy-upstream-service-time", "x-ratelimit-reset",
	"x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "traceparent", "tracestate",
}

type differences struct {
	ignored []string
	found   []string
}

func (d *differences) check(what, before, after string) {
	if before != after {
		d.found = append(d.found, fmt.Sprintf("%s: was %s, is %s", what, before, after))
	}
}

// Differences compares what the client and the upstreams saw. Envoy's reasons and logs do not count, apart from Lua errors.
func Differences(before, after *labreport.Answer, ignoredHeaders []string) []string {
	d := &differences{ignored: slices.Concat(volatile, ignoredHeaders)}
	if before.Status != after.Status {
		explained := func(a *labreport.Answer) string { return strings.TrimSuffix(Status(a)+" ("+a.Reason+")", " ()") }
		d.check("status", explained(before), explained(after))
	} else {
		d.check("connection", cmp.Or(before.Closed, "open"), cmp.Or(after.Closed, "open"))
		d.message("", before.Headers, after.Headers, before.Body, after.Body)
	}
	d.calls("backend", optional(before.Backend), optional(after.Backend))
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
		var names []string
		for _, call := range calls {
			names = append(names, call.Cluster)
		}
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
		if !slices.ContainsFunc(d.ignored, func(other string) bool { return strings.EqualFold(name, other) }) {
			d.check("header "+name+to, Values(before[name]), Values(after[name]))
		}
	}
	if bodyBefore != bodyAfter {
		d.found = append(d.found, fmt.Sprintf("body%s: was %s, is %s", to, Excerpt(bodyBefore), Excerpt(bodyAfter)))
	}
}
