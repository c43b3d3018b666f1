package edgetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// Redirects tests the scripts of RewriteAuthRedirects.
func Redirects(t *testing.T, engine luatest.Engine, definition *fn.Definition) {
	t.Helper()
	s := suite{engine, definition}
	t.Run("denied", s.denied)
	t.Run("statuses", s.statuses)
	t.Run("admitted", s.admitted)
	t.Run("gRPC", s.grpc)
	t.Run("sign-in page", s.signInPage)
	t.Run("a filter of the application", s.applicationFilter)
}

var token = []string{"authorization", "Bearer expired"}

func (s suite) denied(t *testing.T) {
	const scoped = "hosts: [iris.example.com]\npathPrefix: /v1"
	type denial struct {
		spec              string
		request           luatest.Message
		status, challenge string
	}
	cases := []denial{
		{"{}", Request("h", "/", token...), "401", "Bearer"},
		{"{}", Request("h", "/", "cookie", "session=1"), "302", ""},
		{"status: 403", Request("h", "/", token...), "403", ""},
		{scoped, Request("IRIS.example.com:443", "/v1/x", token...), "401", "Bearer"},
		{scoped, Request("iris-2.example.com", "/v1/x", token...), "302", ""},
		{scoped, Request("iris.example.com", "/v10", token...), "302", ""},
		{scoped + "\nallClients: true", Request("iris.example.com", "/v1"), "401", "Bearer"},
		{scoped + "\nallClients: true", Request("iris.example.com", "/"), "302", ""},
		{"clientHeaders: [x-a, X-Key]", Request("h", "/", "x-key", "1"), "401", "Bearer"},
		{"clientHeaders: [x-a, X-Key]", Request("h", "/", token...), "302", ""},
	}
	for _, value := range AwkwardValues {
		cases = append(cases, denial{fmt.Sprintf("challenge: %q", value), Request("h", "/", token...), "401", value})
	}
	for _, c := range cases {
		outcome := Play(t, s.engine, s.chain(t, c.spec, Login()), c.request, OK())
		got, redirect := outcome.Response, c.status == "302"
		if outcome.Forwarded != nil {
			t.Errorf("%q: the denied request %v reached the backend", c.spec, c.request.Headers)
		}
		if got.Get(":status") != c.status || got.Get("www-authenticate") != c.challenge ||
			(got.Get("location") != "") != redirect || (got.Get("set-cookie") != "") != redirect {
			t.Errorf("%q, %v: got %v, want status %s", c.spec, c.request.Headers, got.Headers, c.status)
		}
	}
}

func (s suite) statuses(t *testing.T) {
	for sent, want := range map[string]string{
		"301": "401", "303": "401", "307": "401", "308": "401", "200": "200", "304": "304", "403": "403", "503": "503",
	} {
		chain := s.chain(t, "{}", luatest.Reply(luatest.Headers(":status", sent)))
		if got := Play(t, s.engine, chain, Request("h", "/", token...), OK()).Response.Get(":status"); got != want {
			t.Errorf("the auth filter's %s became %s, want %s", sent, got, want)
		}
	}
}

func (s suite) admitted(t *testing.T) {
	request, moved := Request("h", "/", token...), luatest.Headers(":status", "302", "location", "/new", "set-cookie", "a=1")
	outcome := Play(t, s.engine, s.chain(t, "{}"), request, moved)
	if !slices.Equal(outcome.Response.Headers, moved.Headers) {
		t.Errorf("the application's redirect became %v", outcome.Response.Headers)
	}
	if outcome.Forwarded == nil || !slices.Equal(outcome.Forwarded.Headers, request.Headers) {
		t.Errorf("the backend got %v", outcome.Forwarded)
	}
	withRouter := append(s.chain(t, "{}"), luatest.Reply(moved))
	if got := Play(t, s.engine, withRouter, request, OK()).Response; !slices.Equal(got.Headers, moved.Headers) {
		t.Errorf("a route's redirect became %v", got.Headers)
	}
}

func (s suite) grpc(t *testing.T) {
	for _, c := range []struct{ spec, location, want string }{{"{}", "/login", "16"}, {"status: 403", "/login", "7"}, {"{}", "", "2"}} {
		reply := OK("grpc-status", "2")
		if c.location != "" {
			reply = OK("grpc-status", "2", "location", c.location)
		}
		got := Play(t, s.engine, s.chain(t, c.spec, luatest.Reply(reply)), Request("h", "/a.B/C", token...), OK()).Response
		if got.Get(":status") != "200" || got.Get("grpc-status") != c.want || got.Get("location") != "" {
			t.Errorf("%+v: got %v", c, got.Headers)
		}
	}
}

func (s suite) signInPage(t *testing.T) {
	const on = "signInPages: true"
	refusal := luatest.Headers(":status", "403", "content-type", "text/plain")
	for name, c := range map[string]struct {
		chain []luatest.Filter
		want  string
	}{
		"the auth filter's": {s.chain(t, on, luatest.Reply(SignInPage)), "401"},
		"by default":        {s.chain(t, "{}", luatest.Reply(SignInPage)), "403"},
		"a plain refusal":   {s.chain(t, on, luatest.Reply(refusal)), "403"},
		"the application's": {s.chain(t, on), "403"},
	} {
		if got := Play(t, s.engine, c.chain, Request("h", "/", token...), SignInPage).Response.Get(":status"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func (s suite) applicationFilter(t *testing.T) {
	behind := strings.Replace(Mover, "match: {context: GATEWAY}", "match: {listener: {filterChain: {filter: {subFilter: {name: envoy.filters.http.router}}}}}", 1)
	for _, c := range []struct {
		spec, mover, path string
		auth              []luatest.Filter
		want              string
	}{
		{"{}", behind, "/old", nil, "307"},
		{"{}", behind, "/old", []luatest.Filter{Login()}, "401"},
		{"{}", Mover, "/old", []luatest.Filter{Login()}, "307"},
		{"{}", Mover, "/new", []luatest.Filter{Login()}, "401"},
		{"keepFrom: [mover]", behind, "/old", nil, "307"},
		{"keepFrom: []", behind, "/old", nil, "401"},
	} {
		chain := Chain(t, Output(t, s.definition, c.spec, Stream(Gateway, CustomPolicy, c.mover)), c.auth...)
		if got := Play(t, s.engine, chain, Request("h", c.path, token...), OK()); got.Response.Get(":status") != c.want || got.Forwarded != nil {
			t.Errorf("%q, %s, mover first: %t, denied: %t: got %s, want %s", c.spec, c.path, c.mover == Mover, c.auth != nil, got, c.want)
		}
	}
}
