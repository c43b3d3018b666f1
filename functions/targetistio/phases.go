package targetistio

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/kinds"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/perroute"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/spec"
	"meshpatch.dev/meshpatch/functions/targetistio/internal/values"
)

// phases first brings old forms up to Envoy's v3 API, so that the later rules know only that.
// Each sees the EnvoyFilters as those before it left them.
// Whatever the rewrites leave is then compared with the API of the target versions.
var phases = []func(*rewrite.Job){
	kinds.PortTrafficExtensions,
	kinds.Port,
	spec.ConvertLegacy,
	spec.Check,
	values.UseV3API,
	values.ReplacePlugins,
	values.CheckShapes,
	spec.UseCanonicalNames,
	spec.UsePluginNames,
	spec.PortOperations,
	spec.CheckMatches,
	values.PortClaims,
	values.PortLua,
	perroute.PortSwitches,
	perroute.PortKeys,
	values.UseOlderFields,
	values.VerifyAPI,
}
