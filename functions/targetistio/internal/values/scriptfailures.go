package values

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
)

const failsOpen = "Envoy logs the error, skips the rest of the script and lets the request through, so an auth script fails open."

// failureRules gives the rule for each way in which a script fails on every Istio.
var failureRules = map[lua.FailureKind]rewrite.Rule{
	lua.WrongHook: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-hook-wrong", Severity: fn.Error,
		Summary:  "A Lua script fails to replace a response.",
		Effect:   "`respond()` works only in `envoy_on_request`. In `envoy_on_response` Envoy logs an error, and the client gets the original response.",
		Advice:   "Call `respond()` in `envoy_on_request`, or change the response with `headers():replace()` and `body():setBytes()`.",
		Symptoms: []string{`respond not currently supported in the response path`},
	}),
	lua.NoEffect: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-hook-no-effect", Severity: fn.Warning,
		Summary:  "A Lua call does nothing in this hook.",
		Effect:   "A response has no `:path`, a request has no `:status`, and the route is settled before the response. The script gets nil, or changes nothing.",
		Advice:   "Move the call to the other hook, and pass values from request to response in dynamic metadata.",
		Symptoms: []string{`envoy_on_response.*attempt to (index|concatenate) (local '\w+' \()?a nil value`},
	}),
	lua.AlwaysNil: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-read-nil", Severity: fn.Warning, UnderCheck: fn.Error,
		Summary:  "A Lua script reads a header that no request or response can have.",
		Effect:   "The script gets nil. If it goes on to use that, " + failsOpen,
		Advice:   "Only `:path`, `:method`, `:authority`, `:scheme`, `:protocol` and `:status` start with a colon.",
		Symptoms: []string{`attempt to (index|concatenate) (local '\w+' \()?a nil value`},
	}),
	lua.BadArgument: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-argument-invalid", Severity: fn.Error,
		Summary: "A Lua script fails at an argument that Envoy refuses.",
		Effect:  failsOpen,
		Advice:  "Pass the arguments in Envoy's order and types, such as `httpCall(cluster, headers, body, timeout_ms)` with a table of headers.",
		Symptoms: []string{
			`bad argument #\d+ to '\w+'`, `http call headers must include`, `:status must be between 200-599`,
			`http call (timeout|asynchronous flag) must be`,
		},
	}),
	lua.Undefined: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-name-undefined", Severity: fn.Error,
		Summary: "A Lua script fails at a function or variable that does not exist.",
		Effect:  failsOpen,
		Advice:  "Correct the name, or define it in the same script. Scripts share nothing, and a `local` is visible only below its line.",
		Symptoms: []string{
			`attempt to (call|index|concatenate|perform arithmetic on) global '\w+' \(a nil value\)`,
			`attempt to call (field|method) '\w+' \(a nil value\)`, `attempt to index field '\w+' \(a function value\)`,
		},
	}),
	lua.Raises: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-raises", Severity: fn.Error,
		Summary: "A Lua script fails at a value that it cannot use, such as nil, or always calls `error()`.",
		Effect:  failsOpen,
		Advice:  "Give the variable its value before that line, or test it first. Only `respond()` refuses a request.",
		Symptoms: []string{
			`attempt to (call|index|concatenate|perform arithmetic on|get length of) ((local|upvalue) '\w+'|an? \w+ value)`,
			`attempt to compare \w+ with \w+`, `bad argument #1 to 'i?pairs'`, `table index is nil`,
		},
	}),
	lua.ModuleMissing: rewrite.Declare(istio.Always, fn.Rule{
		Code: "lua-module-missing", Severity: fn.Error,
		Summary:  "A Lua script requires a module that Istio's proxy does not have.",
		Effect:   "The script fails. In a hook Envoy then lets the request through; at the top level it rejects the listener.",
		Advice:   "Copy the module's code into the script, or build or mount it into the proxy and name its directory in `package.path` or `package.cpath`.",
		Symptoms: []string{`module '[^']+' not found`, `no field package\.preload`},
	}),
}

const insidePcall = "inside `pcall`, where the script may handle the error"

// lenientRules holds the errors of failureRules as warnings.
var lenientRules = map[lua.FailureKind]rewrite.Rule{
	lua.WrongHook:   failureRules[lua.WrongHook].As(fn.Warning, insidePcall),
	lua.BadArgument: failureRules[lua.BadArgument].As(fn.Warning, insidePcall+", or for the headers of an asynchronous `httpCall`, whose answer decides nothing"),
	lua.Raises:      failureRules[lua.Raises].As(fn.Warning, insidePcall),
	lua.Undefined:   failureRules[lua.Undefined].As(fn.Warning, insidePcall),
}

var luaUnfollowed = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-not-fully-checked", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "A Lua script was not fully checked.",
	Effect:  "A call that fails in the unchecked part would let the request through.",
	Advice:  "Test the script in Envoy, or split it so that no variable or parameter holds more than 64 different tables and functions.",
})

var nilResult = failureRules[lua.NoEffect].As(fn.Error, "if the script uses the nil without a test, and so raises an error")

func reportFailures(s rewrite.Script, parsed *lua.Script) {
	for _, failure := range parsed.Failures() {
		rule, effect := failureRules[failure.Kind], ", so Envoy logs an error and lets the request through"
		if warning, exists := lenientRules[failure.Kind]; exists && (failure.Guarded || failure.Asynchronous) {
			rule = warning
		}
		switch {
		case failure.Kind == lua.NilResult:
			rule, effect = nilResult, ", so Envoy logs an error and skips the rest of the script"
		case failure.Kind == lua.NoEffect || failure.Kind == lua.AlwaysNil:
			effect = ""
		case failure.Guarded:
			effect = ", so the pcall around it fails"
		case failure.AtLoad:
			effect = ", so Envoy cannot load the script and rejects the listener or routes that hold it"
		case failure.Kind == lua.WrongHook:
			effect = ", so the client gets the original response"
		}
		s.Report(rule, failure.Line, "%s%s; %s", failure.Cause, effect, failure.Fix)
	}
	if line, found := parsed.Unfollowed(); found {
		s.Report(luaUnfollowed, line, "meshpatch follows at most %d tables and functions through one variable, and this is one more, so the script was not fully checked", lua.MaxValues)
	}
}
