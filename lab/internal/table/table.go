// Package table folds the requests whose answers have changed into a few rows, and writes those for a reviewer or as a Test.
package table

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// NoProxy is why a side that lacks the proxy gives no answer. No Test can ask it.
const NoProxy = "the input has no such proxy"

// Entry is one request with another answer.
type Entry struct {
	Cluster, Proxy string
	Case           suite.Case
	Before, After  *labreport.Answer
	Changes        []suite.Change
	// Cause is the line behind it, which is in the first input if Removed is set.
	Cause   fn.Place
	Removed bool
	// Unproven is true if several lines have changed, and Cause only fits best.
	Unproven bool
	// Assumed is true if the lab has made the proxy up.
	Assumed bool
	// Size is smaller for the request that is easier to read. ByChance is true if weights pick its backend.
	Size     int
	ByChance bool
	// Written is true for a case of the user's own Test.
	Written bool
}

// Row is entries of one kind and one cause, the smallest first.
type Row struct {
	Kind    labreport.RowKind
	Entries []*Entry
}

func isRouted(a *labreport.Answer) bool {
	return strings.HasPrefix(a.Reason, "direct_response") && a.Status < http.StatusBadRequest
}

// Kind goes by whether the request reaches a backend, and by which.
func (e *Entry) Kind() labreport.RowKind {
	was, is := e.Before.Backend, e.After.Backend
	switch {
	case was == nil && is != nil:
		return labreport.NewlyAllowed
	case was != nil && is == nil && e.After.Reason == "cors_response":
		return labreport.OtherAnswer
	case was != nil && is == nil && !isRouted(e.After):
		return labreport.NewlyDenied
	case was != nil && (is == nil || was.Cluster != is.Cluster || was.Path != is.Path || was.Method != is.Method),
		was == nil && (isRouted(e.Before) || isRouted(e.After)) && summary(e.Before) != summary(e.After):
		return labreport.Rerouted
	case e.Before.Status == e.After.Status && !slices.ContainsFunc(e.Changes, func(c suite.Change) bool { return c.Header == "" }):
		return labreport.ChangedHeaders
	}
	return labreport.OtherAnswer
}

// refusers names the maker of each of Envoy's own replies, by the start of its reason.
var refusers = [][2]string{
	{"rbac_access_denied", "a policy"}, {"jwt_authn", "the JWT check"}, {"ext_authz_denied", "the auth server"},
	{"ext_authz_error", "the auth filter"}, {"lua_response", "a script"}, {"cors_response", "the CORS filter"},
}

// refuserOf is the same however a filter says no.
func refuserOf(a *labreport.Answer) string {
	first, _, _ := strings.Cut(a.Reason, "_")
	return first
}

func summary(a *labreport.Answer) string {
	status := strconv.Itoa(a.Status)
	switch {
	case a.Status == 0:
		return "no answer"
	case a.Backend != nil:
		return status + " from " + backendName(a.Backend)
	case isRouted(a) && a.Headers["location"] != nil:
		return status + " to " + a.Headers["location"][0]
	}
	for _, refuser := range refusers {
		if strings.HasPrefix(a.Reason, refuser[0]) {
			return status + " from " + refuser[1]
		}
	}
	return strings.TrimSpace(status + " " + strings.ReplaceAll(a.Reason, "_", " "))
}

func backendName(call *labreport.Call) string {
	name := strings.TrimSuffix(cmp.Or(call.Host, probe.Short(call.Cluster)), ".svc.cluster.local")
	if parts := strings.Split(call.Cluster, "|"); len(parts) == 4 && parts[2] != "" && parts[2] != "http" {
		name += " (" + strings.TrimPrefix(parts[2], "http/") + ")"
	}
	return name
}

func calling(a *labreport.Answer) string {
	names := lists.Map(a.Calls, func(call labreport.Call) string { return backendName(&call) })
	return ", calls " + cmp.Or(strings.Join(names, " and "), "no other")
}

// answers gives both sides in a few words: the outcome or, where that is the same, the first thing that differs.
func (e *Entry) answers() (before, after string) {
	before, after = summary(e.Before), summary(e.After)
	if before != after {
		return before, after
	}
	c := e.Changes[0]
	if c.ToServer && len(e.Before.Calls) != len(e.After.Calls) {
		return before + calling(e.Before), after + calling(e.After)
	}
	what := strings.TrimSuffix(strings.TrimPrefix(c.What, "header "), ".svc.cluster.local")
	return what + ": " + c.Was, what + ": " + c.Is
}

// passesForgery reports whether an upstream now gets a header as the client has made it up.
func (e *Entry) passesForgery() bool {
	return slices.ContainsFunc(e.Changes, func(c suite.Change) bool {
		return c.Header != "" && strings.Contains(c.Is, strconv.Quote(probe.Forged))
	})
}

func (r *Row) rank() int {
	rank := 2 * slices.Index(labreport.RowKinds, r.Kind)
	if r.Kind != labreport.ChangedHeaders || !r.Entries[0].passesForgery() {
		rank++
	}
	return rank
}

// Fold groups like entries, and puts the most harmful rows first.
func Fold(entries []*Entry) []*Row {
	type key struct {
		kind                labreport.RowKind
		cluster, cause, how string
		assumed             bool
	}
	var rows []*Row
	byKey := map[key]*Row{}
	for _, e := range slices.SortedStableFunc(slices.Values(entries), func(a, b *Entry) int { return a.Size - b.Size }) {
		k := key{kind: e.Kind(), assumed: e.Assumed, cluster: e.Cluster, cause: e.Cause.String() + e.Cause.Field.String()}
		switch before, after := summary(e.Before), summary(e.After); {
		case k.kind == labreport.NewlyAllowed:
			k.how = refuserOf(e.Before)
		case k.kind == labreport.NewlyDenied:
			k.how = refuserOf(e.After)
		case k.kind == labreport.Rerouted && e.Before.Backend != nil && e.After.Backend != nil:
			k.how = e.Before.Backend.Cluster + e.After.Backend.Cluster
		case before != after:
			k.how = strconv.Itoa(e.Before.Status) + strconv.Itoa(e.After.Status)
		default:
			k.how = cmp.Or(e.Changes[0].Header, e.Changes[0].What) + strconv.FormatBool(e.passesForgery())
		}
		if byKey[k] == nil {
			byKey[k] = &Row{Kind: k.kind}
			rows = append(rows, byKey[k])
		}
		byKey[k].Entries = append(byKey[k].Entries, e)
	}
	slices.SortStableFunc(rows, func(a, b *Row) int {
		first, second := a.Entries[0].Cause.Origin(), b.Entries[0].Cause.Origin()
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(first.Path, second.Path), first.Line-second.Line)
	})
	return rows
}

// SourceAt gives a place as the report holds it.
func SourceAt(place fn.Place, removed bool) labreport.Source {
	origin := place.Origin()
	return labreport.Source{File: origin.Path, Line: origin.Line, Removed: removed}
}

// Report gives the row as the report holds it, without the credentials of the resource that causes it.
func (r *Row) Report() *labreport.Row {
	e := r.Entries[0]
	var known []string
	if e.Cause.Resource != nil {
		known = secret.Of(e.Cause.Resource.Root())
	}
	before, after := e.answers()
	hide := func(answer string) string {
		// A header that is absent has no value to hide.
		if strings.HasSuffix(answer, ": "+suite.Values(nil)) {
			return answer
		}
		return secret.Hide(answer, known...)
	}
	row := &labreport.Row{
		Kind: r.Kind, Cluster: e.Cluster, Proxy: e.Proxy, Request: secret.Hide(e.Case.Name, known...),
		Before: hide(before), After: hide(after), Source: SourceAt(e.Cause, e.Removed),
	}
	row.Unproven, row.Assumed = e.Unproven, e.Assumed
	for _, like := range r.Entries[1:] {
		row.Like = append(row.Like, secret.Hide(like.Case.Name, known...))
	}
	return row
}
