package lab

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// outcome is what the mock and Envoy can both show of one exchange.
type outcome struct {
	status, body      string
	request, response labreport.Headers
	errors            int
}

func (o outcome) String() string {
	return fmt.Sprintf("status %s, body %q, forwarded %q, response %q, %d errors", o.status, o.body, o.request, o.response, o.errors)
}

// marks keeps the headers that the scripts of these tests set.
func marks(headers labreport.Headers) labreport.Headers {
	kept := labreport.Headers{}
	for name, values := range headers {
		if name == "ran" || strings.HasPrefix(name, "t-") {
			kept[name] = values
		}
	}
	return kept
}

func fromEnvoy(a *labreport.Answer) outcome {
	o := outcome{status: strconv.Itoa(a.Status), body: a.Body, response: marks(a.Headers), errors: len(a.LuaErrors)}
	if a.Backend != nil {
		o.request = marks(a.Backend.Headers)
		o.request["forwarded"] = nil
	}
	return o
}

func fromMock(got luatest.Outcome) outcome {
	headers := func(m luatest.Message) labreport.Headers {
		all := labreport.Headers{}
		for _, header := range m.Headers {
			all[header.Name] = append(all[header.Name], header.Value)
		}
		return marks(all)
	}
	o := outcome{status: got.Response.Get(":status"), body: got.Response.Body, response: headers(got.Response), errors: len(got.Errors)}
	if got.Forwarded != nil {
		o.request = headers(*got.Forwarded)
		o.request["forwarded"] = nil
	}
	return o
}

// mockSamples are the bodies of a request hook and of a response hook. Each runs between two scripts that mark what passes them.
var mockSamples = map[string][2]string{
	"get-joins":            {`s:add("t-b", s:get("t-a") .. tostring(s:get("t-none")))`},
	"replace":              {`s:replace("T-A", "x")`, `s:replace("t-new", 1)`},
	"remove":               {`s:remove("T-a")`},
	"empty-value":          {`s:add("t-b", "") s:add("t-c", tostring(s:get("t-b")))`},
	"line-break":           {`s:add("t-b", "x\ny")`},
	"nul":                  {`s:add("t-b", "x\0y") s:replace("t-c", "x\0y")`},
	"nil-value":            {`s:add("t-b", nil)`},
	"dot-for-colon":        {`s.add("t-b", "x")`},
	"iterate":              {`local n = 0 for k in pairs(s) do if k == "t-a" then n = n + 1 end end s:add("t-b", n)`},
	"edit-while-iterating": {`for k in pairs(s) do s:add("t-b", "x") end`},
	"second-iterator":      {`for k in pairs(s) do break end for k in pairs(s) do end`},
	"respond":              {`h:respond({[":status"] = "403", ["t-b"] = {"x", "y"}}, "no") s:add("t-c", "x")`, `s:add("t-own", "x")`},
	"respond-bad-status":   {`h:respond({[":status"] = "99"}, "")`},
	"respond-in-pcall":     {`pcall(function() h:respond({[":status"] = "403"}, "no") end)`},
	"respond-in-response":  {``, `h:respond({[":status"] = "403"}, "")`},
	"error-goes-on":        {`s:add("t-b", "x") error("stop")`, `s:add("t-own", "x")`},
	"status":               {``, `s:replace(":status", "401")`},
	"no-body":              {`s:add("t-b", tostring(h:body()) .. h:body(true):length() .. tostring(h:trailers()))`},
	"set-body":             {``, `h:body(true):setBytes("new") s:replace("content-length", 3)`},
	"no-metadata":          {`s:add("t-b", tostring(h:metadata():get("a")))`},
	"dynamic-metadata":     {`h:streamInfo():dynamicMetadata():set("n", "k", {a = 1, b = true})`, `s:add("t-b", h:streamInfo():dynamicMetadata():get("n").k.a)`},
	"nil-metadata":         {`h:streamInfo():dynamicMetadata():set("n", "k", nil)`},
	"connection":           {`s:add("t-b", h:streamInfo():protocol() .. tostring(h:connection():ssl()))`},
	"globals":              {`kept = "x"`, `s:add("t-b", kept)`},
	"headers-after-yield":  {``, `h:body(true) h:headers():add("t-b", "x")`},
}

func TestTheMockOfEnvoysLuaAPIAgreesWithEnvoy(t *testing.T) {
	marker := func(name string) string {
		return fmt.Sprintf(`local function mark(h) h:headers():add("ran", %q) end envoy_on_request, envoy_on_response = mark, mark`, name)
	}
	names := slices.Sorted(maps.Keys(mockSamples))
	patches := []string{luaFilter("first", marker("first")), luaFilter("sample", "-- none"), luaFilter("last", marker("last"))}
	var cases []string
	var exchanges []luatest.Exchange
	for _, name := range names {
		script := fmt.Sprintf("function envoy_on_request(h) local s = h:headers() %s end function envoy_on_response(h) local s = h:headers() %s end",
			mockSamples[name][0], mockSamples[name][1])
		patches = append(patches, fmt.Sprintf("{applyTo: HTTP_ROUTE, patch: {operation: INSERT_FIRST, value: {match: {path: /%s}, route: {cluster: 'outbound|80||%s'}, "+
			"typed_per_filter_config: {sample: {'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, source_code: {inline_string: %q}}}}}}",
			name, lab.App, script))
		cases = append(cases, fmt.Sprintf("{request: {url: 'http://a/%s', headers: {t-a: [1, 2]}}}", name))
		exchanges = append(exchanges, luatest.Exchange{
			Filters: []luatest.Filter{{Script: marker("first")}, {Script: script}, {Script: marker("last")}},
			Request: luatest.Headers("t-a", "1", "t-a", "2"), Response: luatest.Headers(":status", "200"),
		})
	}
	results := lab.Test(t, onGateway(patches...), lab.Suite("", cases...)).Cases
	distinct := map[string]bool{}
	for i, mocked := range luatest.RunAll(t, luatest.LuaJIT(harness.Tool(t, "luajit")), exchanges) {
		if results[i].Answer == nil {
			t.Fatal(results[i].Failures)
		}
		envoy, mock := fromEnvoy(results[i].Answer).String(), fromMock(mocked).String()
		if distinct[envoy] = true; envoy != mock {
			t.Errorf("%s\nEnvoy: %s %q\n mock: %s %q", names[i], envoy, results[i].Answer.LuaErrors, mock, mocked.Errors)
		}
	}
	if len(distinct) < len(names)/2 {
		t.Errorf("the samples give only %d outcomes", len(distinct))
	}
}
