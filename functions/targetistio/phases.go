package targetistio

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/kinds"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/perroute"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/spec"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/values"
)

// phase is one step of the port. It sees the EnvoyFilters as the phases before it left them.
type phase struct {
	name string
	run  func(*rewrite.Job)
}

// phases first brings old forms up to Envoy's v3 API, so that the later rules know only that.
// Whatever the rewrites leave is then compared with the API of the target versions.
var phases = []phase{
	{"TrafficExtensions", kinds.PortTrafficExtensions},
	{"other kinds", kinds.Port},
	{"legacy spec", spec.ConvertLegacy},
	{"spec", spec.Check},
	{"v3 API", values.UseV3API},
	{"built-in plugins", values.ReplacePlugins},
	{"value shapes", values.CheckShapes},
	{"filter names", spec.UseCanonicalNames},
	{"plugin names", spec.UsePluginNames},
	{"operations", spec.PortOperations},
	{"features and order", spec.CheckMatches},
	{"JWT claims", values.PortClaims},
	{"Lua", values.PortLua},
	{"per-route switches", perroute.PortSwitches},
	{"per-route keys", perroute.PortKeys},
	{"older fields", values.UseOlderFields},
	{"target API", values.VerifyAPI},
}
