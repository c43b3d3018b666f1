package lua

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
)

// pseudoHeaders gives the hook whose headers hold each of them.
var pseudoHeaders = map[string]string{":path": requestHook, ":method": requestHook, ":authority": requestHook, ":scheme": requestHook, ":status": responseHook}

// checkHook finds what only works in the other hook.
func (in *inspector) checkHook(c call) {
	of := c.receiver.class()
	switch {
	case of == handle && c.method == "respond" && c.reachedFrom(responseHook):
		in.report(WrongHook, c.line, c.caller, `decide in `+requestHook+`, or change the response with headers():replace(":status", ...) and body():setBytes()`,
			"respond() fails in %s", responseHook)
	case of == handle && (c.method == "clearRouteCache" || c.method == "setUpstreamOverrideHost") && c.receiver.hook() == responseHook:
		in.report(NoEffect, c.line, c.caller, "call it in "+requestHook, "%s() does nothing in %s, since the request has been routed by then", c.method, responseHook)
	case of == headers && c.method == "get" && c.receiver.hook() != "":
		exprs, _ := c.arguments()
		if len(exprs) == 0 {
			return
		}
		name, _ := constantString(exprs[0])
		name = strings.ToLower(name)
		if strings.HasPrefix(name, ":") && pseudoHeaders[name] == "" && name != ":protocol" {
			fix := "leave the colon out"
			if near := spell.Nearest(name, slices.Sorted(maps.Keys(pseudoHeaders))); near != "" {
				fix = "write " + near
			} else if name == ":host" {
				fix = "write :authority"
			}
			in.report(AlwaysNil, c.line, c.caller, fix, "there is no pseudo-header %s, so this always gives nil", name)
			if line, raises := in.raisesOnNil(c); raises {
				in.report(Raises, line, c.caller, fix, "the script uses the nil that it gets for %s as a string", name)
			}
		}
		if home, known := pseudoHeaders[name]; known && home != c.receiver.hook() {
			fix := "read it in " + home
			if home == requestHook {
				fix += ", and pass it on with streamInfo():dynamicMetadata():set()"
			}
			if line, raises := in.raisesOnNil(c); raises {
				in.report(NilResult, line, c.caller, fix, "the header %s is always nil in %s, and the script uses it as a string", name, c.receiver.hook())
			} else {
				in.report(NoEffect, c.line, c.caller, fix, "the header %s is always nil in %s", name, c.receiver.hook())
			}
		}
	}
}

// reachedFrom reports whether the call is made on the hook's handle. A function that serves both hooks may tell them
// apart, so there it counts only if it is made every time, and the hook's own code calls the function.
func (c call) reachedFrom(hook string) bool {
	isHooks := func(v *values) bool { return v.class() == handle && v.hook() == hook }
	return isHooks(c.receiver) || c.always && c.receiver.hook() == "" && slices.ContainsFunc(c.caller.given, isHooks)
}
