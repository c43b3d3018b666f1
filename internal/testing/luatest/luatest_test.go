package luatest_test

import (
	"reflect"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func tracer(name string) luatest.Filter {
	return luatest.Filter{Script: `name = "` + name + `"
		function envoy_on_request(h) h:logInfo("request " .. name) end
		function envoy_on_response(h) h:headers():add("Seen", name) end`}
}

func TestLocalReplyStopsTheRequestAndPassesEveryResponseHook(t *testing.T) {
	reply := luatest.Reply(luatest.Headers(":status", "302", "set-cookie", "a", "set-cookie", "b"))
	got := luatest.Run(t, luatest.Gopher, luatest.Exchange{Filters: []luatest.Filter{tracer("first"), reply, tracer("last")}})
	want := luatest.Outcome{
		Response: luatest.Headers(":status", "302", "set-cookie", "a", "set-cookie", "b", "seen", "last", "seen", "first"),
		Logs:     []string{"request first"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMetadataReachesTheScript(t *testing.T) {
	got := luatest.Run(t, luatest.Gopher, luatest.Exchange{
		Request: luatest.Headers("a", "1", "a", "\"é\x01"),
		Filters: []luatest.Filter{{Metadata: []byte(`{"k": {"list": [true, "second"]}}`), Script: `
			function envoy_on_request(h) h:streamInfo():dynamicMetadata():set("n", "a", h:headers():get("A")) end
			function envoy_on_response(h)
				h:headers():replace("a", h:streamInfo():dynamicMetadata():get("n").a)
				h:headers():replace("k", h:metadata():get("k").list[2])
			end`}},
	})
	if want := luatest.Headers("a", "1,\"é\x01", "k", "second"); !reflect.DeepEqual(got.Response, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAFaultIsLoggedAndTheRequestGoesOn(t *testing.T) {
	for _, script := range []string{
		`function envoy_on_request(h) h:route(); h:respond({[":status"] = "403"}) end`,
		`function envoy_on_request(h) h.headers() end`,
		`function envoy_on_request(h) h:headers():replace("a", nil) end`,
		`function envoy_on_request(h) for name in pairs(h:headers()) do h:headers():remove(name) end end`,
		`function envoy_on_request(h) h:respond({}) end`,
		`function envoy_on_response(h) h:respond({[":status"] = "401"}) end`,
	} {
		got := luatest.Run(t, luatest.Gopher, luatest.Exchange{Filters: []luatest.Filter{{Script: script}}, Request: luatest.Headers("a", "1")})
		if len(got.Errors) != 1 || got.Forwarded == nil || got.Forwarded.Get("a") != "1" {
			t.Errorf("%s: got %+v", script, got)
		}
	}
}
