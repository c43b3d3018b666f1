package targetistio

// phase is one step of the port. It sees the EnvoyFilters as the phases before it left them.
type phase struct {
	name string
	run  func(*job)
}

// phases first brings old forms up to Envoy's v3 API, so that the later rules know only that.
// Whatever the rewrites leave is then compared with the API of the target versions.
var phases = []phase{
	{"other kinds", portKinds},
	{"legacy spec", convertLegacySpecs},
	{"spec", checkSpecs},
	{"v3 API", useV3API},
	{"built-in plugins", replacePlugins},
	{"value shapes", checkShapes},
	{"filter names", useCanonicalNames},
	{"operations", portOperations},
	{"features and order", checkMatches},
	{"Lua", portLua},
	{"per-route switches", portSwitches},
	{"per-route keys", portRouteEntries},
	{"older fields", useOlderFields},
	{"target API", verifyAPI},
}
