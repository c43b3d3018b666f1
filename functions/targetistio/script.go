package targetistio

import (
	_ "embed" // for the dispatcher's Lua
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
)

var luaSeesFlags = declare(istio.Always, fn.Rule{
	Code: "lua-metadata-shared", Severity: fn.Warning,
	Summary: "A script that now runs under the dispatcher reads the route's metadata itself.",
	Effect:  "It sees the dispatcher's flags if it goes through all keys, and the first route's metadata if it has changed the route.",
	Advice:  "Read keys by name, and before changing headers.",
})

const dispatcherHeading = "-- Written by meshpatch: runs the script that a flag in the route's metadata names.\n"

//go:embed dispatcher.lua
var dispatcherLua string

// dispatchScript is the script that takes the place of one filter's own.
type dispatchScript struct {
	instance *instance
	// scripts is by flag. A flag without a script runs nothing.
	scripts           map[string]source
	request, response bool
}

func (d *dispatcher) planScripts() ([]*dispatchScript, bool) {
	var planned []*dispatchScript
	ok := true
	for _, i := range d.instances {
		s := &dispatchScript{instance: i, scripts: map[string]source{}}
		flags := map[string]bool{}
		for _, c := range d.cells {
			if flag := c.flags[i.name]; flag != "" && c.scope.meets(i.scope) {
				flags[flag], flags[flagDefault] = true, true
			}
		}
		for flag := range flags {
			if script, exists := d.script(i, flag); exists {
				s.scripts[flag] = script
			}
		}
		for _, flag := range slices.Sorted(maps.Keys(s.scripts)) {
			ok = s.admit(s.scripts[flag]) && ok
		}
		if len(flags) > 0 {
			ok = ok && s.loads()
			planned = append(planned, s)
		}
	}
	return planned, ok
}

// script gives what a filter runs for a flag.
func (d *dispatcher) script(i *instance, flag string) (source, bool) {
	if name, named := strings.CutPrefix(flag, flagNamed); named {
		return i.namedScript(name)
	}
	if number, err := strconv.Atoi(strings.TrimPrefix(flag, flagInline)); err == nil {
		return d.inline[number-1], true
	}
	if flag == flagOff || flag == "" && i.disabled() {
		return source{}, false
	}
	return defaultScript(i.patch, i.config)
}

// admit refuses a script that would behave differently inside the dispatcher.
func (s *dispatchScript) admit(script source) bool {
	if !script.readable {
		script.patch.report(luaNotDispatched, script.node, "this script has to go into a dispatcher on the target, and is not in the manifest; write it as inline_string")
		return false
	}
	parsed, err := lua.Parse(script.text)
	if err != nil {
		return false // checkScripts has reported it.
	}
	if use, found := parsed.Unembeddable(); found {
		script.report(luaNotDispatched, use.Line, "this script has to share a dispatcher with others on the target, where %s would act on them all; "+
			"write it without that", use.Name)
		return false
	}
	if use, found := parsed.LibraryWrite(); found && len(s.scripts) > 1 {
		script.report(luaNotDispatched, use.Line, "this script has to share a dispatcher with others on the target, and may change the library %s for them all; "+
			"keep its helpers in a table of its own", use.Name)
		return false
	}
	if reads := parsed.MetadataReads(); len(reads) > 0 && !script.patch.job.Checking {
		script.report(luaSeesFlags, reads[0].Line, "the dispatcher adds keys to the metadata that this reads, and has read it before the script can change the route")
	}
	request, response := parsed.Hooks()
	s.request, s.response = s.request || request, s.response || response
	return true
}

// loads refuses a dispatcher that is past a limit of LuaJIT, which its scripts alone were not.
func (s *dispatchScript) loads() bool {
	_, err := lua.Parse(s.String())
	if syntax := (*lua.SyntaxError)(nil); errors.As(err, &syntax) {
		s.instance.patch.report(luaNotDispatched, s.instance.node, "Envoy could not load this filter's scripts from inside a dispatcher: %s; simplify the script", syntax.Message)
	}
	return err == nil
}

func (s *dispatchScript) String() string {
	var text strings.Builder
	// The scripts come before any local, which they would otherwise take for a global of theirs.
	text.WriteString(dispatcherHeading + "local scripts = {\n")
	for _, flag := range slices.Sorted(maps.Keys(s.scripts)) {
		fmt.Fprintf(&text, "[%s] = function(...)\n%s\nend,\n", lua.Quote(flag), strings.TrimSuffix(s.scripts[flag].text, "\n"))
	}
	unflagged := flagDefault
	if s.instance.disabled() {
		unflagged = flagOff
	}
	fmt.Fprintf(&text, "}\nlocal flag, unflagged = %s, %s\n%s", lua.Quote(s.instance.name), lua.Quote(unflagged), dispatcherLua)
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
	i.patch.report(luaAlongside, node.Get(i.node, "name"), "%s has to choose its script by route", i.name).
		Changed("its script is now a dispatcher, with the original ones inside")
	if current, exists := defaultScript(i.patch, i.config); exists {
		current.set(text)
	} else {
		envoy.Put(i.config, "inline_code", node.String(text))
	}
	envoy.Delete(i.node, "disabled")
	named := envoy.Get(i.config, "source_codes")
	for flag := range s.scripts {
		if name, moved := strings.CutPrefix(flag, flagNamed); moved {
			node.Delete(named, name)
		}
	}
	if named != nil && len(named.Content) == 0 {
		envoy.Delete(i.config, "source_codes")
	}
}

// dispatches reports whether an earlier run gave the filter a dispatcher.
func (i *instance) dispatches() bool {
	script, _ := defaultScript(i.patch, i.config)
	return strings.HasPrefix(script.text, dispatcherHeading)
}
