package istio

// Envoy's Lua filter. The methods of each minor are a table in internal/facts/lua.
var (
	// LuaCallOptions is where httpCall takes a table of options in place of its timeout.
	LuaCallOptions = Fact{From(16), "https://github.com/envoyproxy/envoy/blob/v1.24.0/source/extensions/filters/http/lua/lua_filter.cc"}
	// LuaLogsOnEveryObject is where every object that Envoy gives to a script has the log methods, and not only the handle.
	LuaLogsOnEveryObject = Fact{From(25), "https://github.com/envoyproxy/envoy/blob/v1.33.0/source/extensions/filters/common/lua/lua.h"}
)
