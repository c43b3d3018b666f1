package setheaders

import (
	_ "embed"
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

var (
	//go:embed request.lua
	requestHooks string
	//go:embed response.lua
	responseHooks string
	//go:embed add.lua
	addOnce string
)

// scopedScript edits the traffic of some hosts and paths. It misses the replies that Envoy makes before any filter sees the request.
func (j job) scopedScript(filterName string, scopes []route.Scope) string {
	parts, hooks := []string{"local filter_name = " + lua.Quote(filterName) + "\n", edge.ScopeScript(scopes)}, responseHooks
	if j.Direction == header.Request {
		parts, hooks = []string{edge.StrictScopeScript(scopes)}, requestHooks
	}
	if len(j.Add) > 0 {
		parts = append(parts, addOnce)
	}
	return strings.Join(append(parts, "local function edit(headers)\n"+statements(j.changes, true)+"end\n", hooks), "\n")
}

// wholeScript does what Envoy's header mutation does, for an Istio that lacks it.
func (j job) wholeScript() string {
	return "function envoy_on_" + string(j.Direction) + "(handle)\n  local headers = handle:headers()\n" + statements(j.changes, false) + "end\n"
}

func statements(changes []header.Change, scoped bool) string {
	return strings.Join(lists.Map(changes, func(change header.Change) string { return statement(change, scoped) }), "")
}

func statement(change header.Change, scoped bool) string {
	name, value := lua.Quote(strings.ToLower(change.Name)), lua.Quote(change.Value)
	switch {
	case change.Action == header.Set:
		return fmt.Sprintf("  headers:replace(%s, %s)\n", name, value)
	case change.Action == header.SetIfAbsent:
		return fmt.Sprintf("  if headers:get(%s) == nil then headers:add(%[1]s, %s) end\n", name, value)
	case change.Action == header.Add && scoped:
		return fmt.Sprintf("  add_once(headers, %s, %s)\n", name, value)
	case change.Action == header.Add:
		return fmt.Sprintf("  headers:add(%s, %s)\n", name, value)
	default:
		return fmt.Sprintf("  headers:remove(%s)\n", name)
	}
}

// Made reports whether the generated filters make a change for each of the scopes, in any of their forms.
func Made(generated edge.Scripts, change header.Change, scopes []route.Scope) bool {
	return generated.Cover(statement(change, true), scopes) || generated.Cover(statement(change, false), scopes) ||
		generated.Cover(edge.MutationKey(change), scopes)
}
