package perroute

import (
	_ "embed" // for the dispatcher's Lua
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var luaSeesFlags = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-metadata-shared", Severity: fn.Warning, UnderCheck: fn.Info,
	Summary: "A script that now runs under the dispatcher reads the route's metadata itself.",
	Effect:  "It sees the dispatcher's flags if it goes through all keys, and the first route's metadata if it has changed the route.",
	Advice:  "Read keys by name, and before changing headers.",
})

const dispatcherHeading = "-- Written by meshpatch: runs the script that a flag in the route's metadata names.\n"

//go:embed dispatcher.lua
var dispatcherLua string

// dispatchScript is the script that takes the place of one filter's own.
type dispatchScript struct {
	instance *envoyfilter.HTTPFilter
	patch    rewrite.Patch
	// scripts is by flag. A flag without a script runs nothing.
	scripts           map[string]rewrite.Script
	request, response bool
}

func (d *dispatcher) planScripts() bool {
	ok := true
	for _, i := range d.instances {
		s := &dispatchScript{instance: i, patch: d.job.Patch(i.Patch), scripts: map[string]rewrite.Script{}}
		for _, c := range d.overlaps {
			if flag := c.flags[i.Name]; flag != "" && c.scope.Meets(i.Patch.Scope) {
				s.scripts[flag], s.scripts[flagDefault] = d.script(i, flag), d.script(i, flagDefault)
			}
		}
		if len(s.scripts) == 0 {
			continue
		}
		maps.DeleteFunc(s.scripts, func(_ string, script rewrite.Script) bool { return script.Node == nil })
		for _, flag := range slices.Sorted(maps.Keys(s.scripts)) {
			ok = s.admit(s.scripts[flag]) && ok
		}
		ok = ok && s.loads()
		d.scripts = append(d.scripts, s)
	}
	return ok
}

// script gives what a filter runs for a flag, which may be no script.
func (d *dispatcher) script(i *envoyfilter.HTTPFilter, flag string) rewrite.Script {
	if name, named := strings.CutPrefix(flag, flagNamed); named {
		return d.job.Patch(i.Patch).Script(envoyfilter.NamedScript(i.Config, name))
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(flag, flagInline)); err == nil {
		return d.inline[number-1]
	}
	if flag == flagOff || flag == "" && i.Disabled() {
		return rewrite.Script{}
	}
	return d.job.Patch(i.Patch).Script(envoyfilter.DefaultScript(i.Config))
}

// admit refuses a script that would behave differently inside the dispatcher.
func (s *dispatchScript) admit(script rewrite.Script) bool {
	if !script.Readable {
		script.Patch.Report(luaNotDispatched, script.Node, "this script has to go into a dispatcher on Istio %s, and is not in the manifest; write it as inline_string",
			s.patch.Minors)
		return false
	}
	parsed, err := lua.Parse(script.Text)
	if err != nil {
		return false // checkScripts has reported it.
	}
	if use, found := parsed.Unembeddable(); found {
		script.Report(luaNotDispatched, use.Line, "this script has to share a dispatcher with others on Istio %s, where %s would act on them all; "+
			"write it without that", s.patch.Minors, use.Name)
		return false
	}
	if use, found := parsed.LibraryWrite(); found && len(s.scripts) > 1 {
		script.Report(luaNotDispatched, use.Line, "this script has to share a dispatcher with others on Istio %s, and may change the library %s for them all; "+
			"keep its helpers in a table of its own", s.patch.Minors, use.Name)
		return false
	}
	if line := parsed.MetadataRead(); line != 0 {
		script.Report(luaSeesFlags, line, "the dispatcher adds keys to the metadata that this reads, and has read it before the script can change the route")
	}
	request, response := parsed.Hooks()
	s.request, s.response = s.request || request, s.response || response
	return true
}

// loads refuses a dispatcher that is past a limit of LuaJIT, which its scripts alone were not.
func (s *dispatchScript) loads() bool {
	_, err := lua.Parse(s.String())
	if syntax, ok := errors.AsType[*lua.SyntaxError](err); ok {
		s.patch.Report(luaNotDispatched, s.instance.Node, "Envoy could not load this filter's scripts from inside a dispatcher: %s; simplify the script", syntax.Message)
	}
	return err == nil
}

func (s *dispatchScript) String() string {
	var text strings.Builder
	// The scripts come before any local, which they would otherwise take for a global of theirs.
	text.WriteString(dispatcherHeading + "local scripts = {\n")
	for _, flag := range slices.Sorted(maps.Keys(s.scripts)) {
		fmt.Fprintf(&text, "[%s] = function(...)\n%s\nend,\n", lua.Quote(flag), strings.TrimSuffix(s.scripts[flag].Text, "\n"))
	}
	unflagged := flagDefault
	if s.instance.Disabled() {
		unflagged = flagOff
	}
	fmt.Fprintf(&text, "}\nlocal flag, unflagged = %s, %s\n%s", lua.Quote(s.instance.Name), lua.Quote(unflagged), dispatcherLua)
	const hook = "function %[1]s(handle) return run(%[1]q, handle) end\n"
	if s.request || !s.response {
		fmt.Fprintf(&text, hook, "envoy_on_request")
	}
	if s.response {
		fmt.Fprintf(&text, hook, "envoy_on_response")
	}
	return text.String()
}

func (s *dispatchScript) install() {
	i, text := s.instance, s.String()
	s.patch.Report(luaAlongside, node.Get(i.Node, "name"), "%s has to choose its script by route", i.Name).
		Changed("its script is now a dispatcher, with the original ones inside")
	if current := envoyfilter.DefaultScript(i.Config); current.Node != nil {
		current.Set(text)
	} else {
		envoy.Put(i.Config, "inline_code", node.String(text))
	}
	envoy.Delete(i.Node, "disabled")
	named := envoy.Get(i.Config, "source_codes")
	for flag := range s.scripts {
		if name, moved := strings.CutPrefix(flag, flagNamed); moved {
			node.Delete(named, name)
		}
	}
	if named != nil && len(named.Content) == 0 {
		envoy.Delete(i.Config, "source_codes")
	}
}

// dispatches reports whether TargetIstio has already given the filter a dispatcher.
func dispatches(i *envoyfilter.HTTPFilter) bool {
	return strings.HasPrefix(envoyfilter.DefaultScript(i.Config).Text, dispatcherHeading)
}
