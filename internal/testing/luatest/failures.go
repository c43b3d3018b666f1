package luatest

import "strings"

// FailureSample is a script that parses and then fails, with a twin that does not.
type FailureSample struct {
	// Code is the finding for Broken, and Error a part of what Envoy logs for it.
	Code, Error   string
	Broken, Fixed string
}

// Upstream is the cluster that the samples call.
const Upstream = "up"

// twins fills the "@" in a script.
func twins(code, logged, script, broken, fixed string) FailureSample {
	return FailureSample{code, logged, strings.Replace(script, "@", broken, 1), strings.Replace(script, "@", fixed, 1)}
}

const (
	onRequest   = "function envoy_on_request(h) @ end"
	callHeaders = `{[":method"] = "GET", [":path"] = "/", [":authority"] = "a"}`
	forbidden   = `{[":status"] = "403"}`

	wrongHook   = "lua-hook-wrong"
	badArgument = "lua-argument-invalid"
	undefined   = "lua-name-undefined"
	raises      = "lua-raises"
)

func httpCall(logged, broken, fixed string) FailureSample {
	return twins(badArgument, logged, `function envoy_on_request(h) h:httpCall("`+Upstream+`", @) end`, broken, fixed)
}

// FailureSamples are held to meshpatch by unit tests, and to Envoy by the end-to-end tests.
var FailureSamples = []FailureSample{
	twins(wrongHook, "response path", "function envoy_on_@(h) h:respond("+forbidden+") end", "response", "request"),
	twins(wrongHook, "response path", "local function deny(x) x:respond("+forbidden+") end function envoy_on_@(h) deny(h) end", "response", "request"),
	twins(wrongHook, "response path",
		"local function deny(x, now) @ x:respond("+forbidden+") end function envoy_on_request(h) if h:headers():get('a') then deny(h, true) end end function envoy_on_response(h) deny(h) end",
		"", "if not now then return end"),

	httpCall("table expected, got string", `"/lookup", "", 500`, callHeaders+`, "", 500`),
	httpCall("number expected, got no value", callHeaders+`, ""`, callHeaders+`, unpack({"", 500})`),
	httpCall("number expected, got string", callHeaders+`, nil, "5s"`, callHeaders+`, nil, "500"`),
	httpCall("string expected, got table", callHeaders+`, {}, 500`, callHeaders+`, 7, {timeout_ms = 500}`),
	httpCall("timeout must be", callHeaders+`, "", -1`, callHeaders+`, "", 0`),
	httpCall("asynchronous flag", callHeaders+`, "", 500, "true"`, callHeaders+`, "", 500, true`),
	httpCall("headers must include", `{[":method"] = "GET", [":path"] = "/"}, "", 500`, `{[":method"] = "GET", [":path"] = "/", Host = "a"}, "", 500`),
	twins(badArgument, "headers must include", `function envoy_on_request(h) local t = {} @ h:httpCall("`+Upstream+`", t, "", 500) end`,
		"", "for k, v in pairs(h:headers()) do t[k] = v end"),
	twins(badArgument, "table expected, got number", onRequest, `h:respond(403, "no")`, `h:respond({[":status"] = 403}, "no")`),
	twins(badArgument, ":status must be", onRequest, `h:respond({status = "403"})`, `h:respond({[":STATUS"] = "403"})`),
	twins(badArgument, ":status must be", onRequest, `h:respond({[":status"] = "403 Forbidden"})`, `h:respond({[":status"] = {"403"}})`),
	twins(badArgument, ":status must be", onRequest, `h:respond({[":status"] = 100})`, `h:respond({[":status"] = 0x193})`),
	twins(badArgument, "got boolean", `function envoy_on_request(h) h:respond({[":status"] = "403", retry = @}) end`, "false", "nil"),
	twins(badArgument, "got boolean", onRequest, `h:headers():add("a", true)`, `h:headers():add("a", 1)`),
	twins(badArgument, "got boolean", onRequest, `local on = true h:headers():add("a", on)`, `local on = true on = tostring(on) h:headers():add("a", on)`),
	twins(badArgument, "got no value", onRequest, `h:headers():replace("a")`, `h:headers():replace(unpack({"a", "b"}))`),
	twins(badArgument, "got nil", onRequest, `h:headers():replace("a", user)`, `user = "b" h:headers():replace("a", user)`),
	twins(badArgument, "got userdata", onRequest, `h:logInfo(h:headers())`, `h:logInfo(h:headers():get(":path"))`),
	twins(badArgument, "got table", "local function log(h, v) @ h:logInfo(v) end function envoy_on_request(h) log(h, {}) end", "", `if type(v) == "table" then return end`),
	twins(badArgument, "to 'logInfo'", onRequest, `h.logInfo("a")`, `h.logInfo(h, "a")`),
	twins(badArgument, "to 'headers'", onRequest, `h.headers():get("a")`, `h:headers():get("a")`),
	twins(badArgument, "got no value", onRequest, `h:body(true):getBytes(0)`, `h:body(true):getBytes(0, 0)`),
	twins(badArgument, "boolean expected", onRequest, `h:body("yes")`, `h:body()`),
	twins(badArgument, "got table", onRequest, `h:streamInfo():dynamicMetadata():set("a", {b = 1})`, `h:streamInfo():dynamicMetadata():set("a", "b", {c = 1})`),

	twins(undefined, "call global 'check'", onRequest, "check(h)", "if check then check(h) end"),
	twins(undefined, "call global 'check'", "function envoy_on_request(h) check(h) end @ function check() end", "local", ""),
	twins(undefined, "call global 'check'", "local function unused() check() end function envoy_on_request(h) @ end", "unused()", ""),
	twins(undefined, "call global 'check'", "@ function envoy_on_request(h) check() end", "", `_G["che" .. "ck"] = print`),
	twins(undefined, "index global 'json'", "@ function envoy_on_request(h) json.decode('1') end", "", "json = {decode = tonumber}"),
	twins(undefined, "index global 'request_handle'", "function envoy_on_request(request_handle) end function envoy_on_response(h) @:logInfo('a') end", "request_handle", "h"),
	twins(undefined, "concatenate global", onRequest, `local user = "a" h:logInfo("b" .. usr)`, `local user = "a" h:logInfo("b" .. user)`),
	twins(undefined, "call field 'split'", "@ function envoy_on_request(h) string.split('a') end", "", "function string.split() end"),
	twins(undefined, "call field 'new'", "@ function envoy_on_request(h) table.new(1, 1) end", "", `require("table.new")`),
	twins(undefined, "call method 'startswith'", "@ function envoy_on_request(h) local path = h:headers():get(':path') if path then path:lower():startswith('/') end end",
		"", "string.startswith = function() end"),
	twins(undefined, "a function value", onRequest, `h.headers:get("a")`, `if h.headers then h:headers():get("a") end`),

	twins(raises, "index local 't'", onRequest, `local t h:logInfo(t.a)`, `local t if t then h:logInfo(t.a) end`),
	twins(raises, "index local 't'", onRequest, `local t = nil t.a = 1 t = {}`, `local t = nil t = {} t.a = 1`),
	twins(raises, "index local 't'", onRequest, `local t = {} t = nil t:a()`, `local t = {a = type} t:a() t = nil`),
	twins(raises, "index local 't'", onRequest, `local a, t = 1 t.a = a`, `local a, t = unpack({1, {}}) t.a = a`),
	twins(raises, "index local 't'", onRequest, `local t = 1 t.a = 1`, `local t = {} t.a = 1`),
	twins(raises, "index upvalue 't'", "local t @ function envoy_on_request(h) t.a = 1 end", "", "t = {}"),
	twins(raises, "call local 'f'", onRequest, `local f f()`, `local f function f() end f()`),
	twins(raises, "call local 'f'", onRequest, `local f = "a" f()`, `local f = "a" f:lower()`),
	twins(raises, "concatenate", onRequest, `h:logInfo("a" .. nil)`, `h:logInfo("a" .. tostring(nil))`),
	twins(raises, "concatenate", onRequest, `h:logInfo("a" .. {})`, `h:logInfo("a" .. 1)`),
	twins(raises, "arithmetic", onRequest, `local n n = n + 1`, `local n n = (n or 0) + 1`),
	twins(raises, "length of", onRequest, `local s h:logInfo(#s)`, `local s = "" h:logInfo(#s)`),
	twins(raises, "compare", onRequest, `local n if n > 1 then return end`, `local n if n == 1 then return end`),
	twins(raises, "to 'pairs'", onRequest, `local t for k in pairs(t) do end`, `local t for k in pairs(t or {}) do end`),
	twins(raises, "index is nil", onRequest, `local t, k = {} t[k] = 1`, `local t, k = {} k = t[k]`),
	twins(badArgument, "got nil", onRequest, `local v h:headers():add("a", v)`, `local v if v then h:headers():add("a", v) end`),

	twins("lua-module-missing", "module 'cjson' not found", onRequest, `require("cjson")`, `pcall(require, "cjson")`),
	twins("lua-module-missing", "module 'socket.http' not found", onRequest, `require "socket.http"`, `require "ffi" require "jit.util" require "string.buffer"`),
	twins("lua-module-missing", "module 'own' not found", "@ function envoy_on_request(h) require('own') end", "", "package.preload.own = function() end"),
}
