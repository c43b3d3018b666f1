package edgetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// Headers tests the script of SetResponseHeaders.
func Headers(t *testing.T, engine luatest.Engine, definition *fn.Definition) {
	t.Helper()
	s := suite{engine, definition}
	t.Run("hosts and paths", s.hostsAndPaths)
	t.Run("awkward values", s.awkwardValues)
	t.Run("two hops", s.twoHops)
	t.Run("a later filter rewrites or denies", s.laterFilters)
	t.Run("two configs", s.twoConfigs)
}

type suite struct {
	engine     luatest.Engine
	definition *fn.Definition
}

func (s suite) chain(t *testing.T, spec string, others ...luatest.Filter) []luatest.Filter {
	t.Helper()
	return Chain(t, Output(t, s.definition, spec, Gateway), others...)
}

func (s suite) hostsAndPaths(t *testing.T) {
	chain := s.chain(t, "set: {x-hit: hit}\nhosts: [iris.a.example.com, example.com/serving/a, '*.example.org/v1.0-b/']")
	for _, c := range []struct {
		authority, path string
		hit             bool
	}{
		{"iris.a.example.com", "/", true},
		{"IRIS.A.Example.com:8443", "/v1/models/iris:predict", true},
		{"iris.a.example.com.:80", "/", true},
		{"iris-2.a.example.com", "/", false},
		{"my-iris.a.example.com", "/", false},
		{"iris.a.example.com.test", "/", false},
		{"irisxa.example.com", "/", false},
		{"example.com", "/serving/a", true},
		{"example.com", "/serving/a?x=1", true},
		{"example.com:80", "/serving/a/v1", true},
		{"example.com", "/serving/ab", false},
		{"example.com", "/Serving/a", false},
		{"example.com", "/serving", false},
		{"example.com", "/x?next=/serving/a/", false},
		{"a.b.example.org", "/v1.0-b", true},
		{"a.example.org", "/v1x0b", false},
		{"example.org", "/v1.0-b", false},
		{"myexample.org", "/v1.0-b", false},
		{"[::1]:80", "/", false},
		{"iris.a.example.com", "*", true},
		{strings.Repeat("a.", 99) + "example.org", "/v1.0-b" + strings.Repeat("/a", 99), true},
		{strings.Repeat("a.", 99) + "iris.a.example.com", "/", false},
	} {
		if hit := Play(t, s.engine, chain, Request(c.authority, c.path), OK()).Response.Get("x-hit") != ""; hit != c.hit {
			t.Errorf("%s %s: got the header: %t, want %t", c.authority, c.path, hit, c.hit)
		}
	}
	if Play(t, s.engine, chain, luatest.Headers(), OK()).Response.Get("x-hit") != "" {
		t.Error("a request without authority or path got the header")
	}
}

func (s suite) awkwardValues(t *testing.T) {
	for _, value := range AwkwardValues {
		chain := s.chain(t, fmt.Sprintf("set: {X-Set: %q}\nadd: {x-add: %[1]q}\nhosts: ['*']", value))
		response := Play(t, s.engine, chain, Request("h", "/"), OK("x-set", "old", "x-set", "older")).Response
		response = Play(t, s.engine, chain, Request("h", "/"), response).Response
		for _, name := range []string{"x-set", "x-add"} {
			if got := response.Values(name); !slices.Equal(got, []string{value}) {
				t.Errorf("%s is %q, want %q", name, got, value)
			}
		}
	}
}

func (s suite) twoHops(t *testing.T) {
	chain := s.chain(t, "add: {vary: Origin}\nremove: [ETag]\npathPrefix: /v1")
	inner := Play(t, s.engine, chain, Request("iris-predictor.a.svc.cluster.local", "/v1"), OK("vary", "Origins", "etag", "1"))
	outer := Play(t, s.engine, chain, Request("iris.a.example.com", "/v1"), inner.Response).Response
	if got := outer.Values("vary"); !slices.Equal(got, []string{"Origins", "Origin"}) || outer.Get("etag") != "" {
		t.Errorf("got %v", outer.Headers)
	}
}

func (s suite) laterFilters(t *testing.T) {
	rewrite := luatest.Filter{Script: `function envoy_on_request(h) h:headers():replace(":authority", "other") end`}
	for name, filter := range map[string]luatest.Filter{"rewrite": rewrite, "denial": Login()} {
		chain := s.chain(t, "set: {x-hit: hit}\nhosts: [h]", filter)
		if got := Play(t, s.engine, chain, Request("h", "/"), OK()).Response; got.Get("x-hit") != "hit" {
			t.Errorf("after a %s: got %v", name, got.Headers)
		}
	}
}

func (s suite) twoConfigs(t *testing.T) {
	stream := Output(t, s.definition, "set: {x-a: a}\nhosts: [a]", Gateway, fntest.Named("a"))
	chain := Chain(t, Output(t, s.definition, "set: {x-b: b}\nhosts: [b]", stream, fntest.Named("b")))
	for _, host := range []string{"a", "b"} {
		if got := Play(t, s.engine, chain, Request(host, "/"), OK()).Response; got.Get("x-a")+got.Get("x-b") != host {
			t.Errorf("host %s: got %v", host, got.Headers)
		}
	}
}
