package istio

// How an HTTP filter finds its entry in a typed_per_filter_config.
var (
	// KeyIsCanonicalName is where all filters of a type read the entry under the type's canonical name, and Envoy rejects other keys.
	KeyIsCanonicalName = Fact{UpTo(14), envoyChangelog("1.23.0")}
	// KeyIsEitherName is where a filter reads the entry under its own name, or else that under the canonical name.
	KeyIsEitherName = Fact{Range{15, 20}.Set(), envoyChangelog("1.23.0")}
	// KeyIsFilterName is where a filter reads only the entry under its own name.
	KeyIsFilterName = Fact{From(21), envoyChangelog("1.29.0")}
	// OldNamesAsKeys is where a filter reads an entry under a name such as envoy.lua.
	OldNamesAsKeys = Fact{UpTo(11), envoyChangelog("1.20.0")}
	// FilterConfigWrapper is where an entry can be a FilterConfig, which can switch any filter off.
	FilterConfigWrapper = Fact{From(19), envoyChangelog("1.27.0")}
	// DisabledByDefault is where an HTTP filter can have "disabled: true", for routes to override.
	DisabledByDefault = Fact{From(20), envoyChangelog("1.28.0")}
)

// What Envoy accepts, beyond the fields and types that internal/facts/envoy's table lists.
var (
	// V2Types is where Envoy loads a config of its v2 API.
	V2Types = Fact{UpTo(8), envoyChangelog("1.17.0")}
	// OldNamesRejected is where Envoy rejects a filter that has only a name such as envoy.cors.
	OldNamesRejected = Fact{Range{12, 13}.Set(), envoyChangelog("1.20.0")}
	// HeaderStringMatch is where a HeaderMatcher has string_match.
	HeaderStringMatch = Fact{From(12), envoyChangelog("1.20.0")}
	// XDSTypedStruct is where xds.type.v3.TypedStruct is safe to use. Envoy has it one release earlier than istiod surely does.
	XDSTypedStruct = Fact{From(14), envoyChangelog("1.21.0")}
	// DefaultRegexEngine is where a RegexMatcher needs no google_re2.
	DefaultRegexEngine = Fact{From(15), envoyChangelog("1.23.0")}
	// TotalWeightOptional is where weights need not add up to 100 without a total_weight.
	TotalWeightOptional = Fact{From(15), envoyChangelog("1.23.0")}
	// AppendAction is where Envoy acts on a header's append_action.
	AppendAction = Fact{From(16), envoyChangelog("1.24.0")}
	// WasmRuntimeOptional is where a VmConfig needs no runtime.
	WasmRuntimeOptional = Fact{From(16), envoySource("1.24.0", "api/envoy/extensions/wasm/v3/wasm.proto")}
	// ExtAuthzAllowedHeaders is where ExtAuthz itself has allowed_headers.
	ExtAuthzAllowedHeaders = Fact{From(17), envoyChangelog("1.25.0")}
	// TransportV3ByDefault is where a gRPC service needs no transport_api_version.
	TransportV3ByDefault = Fact{From(23), envoyChangelog("1.31.0")}
	// DescriptorIntervalsAreMultiples is where the fill_interval of a local rate limit's descriptor has to be a multiple of the default bucket's.
	DescriptorIntervalsAreMultiples = Fact{UpTo(25), envoySource("1.32.0", "source/extensions/filters/common/local_ratelimit/local_ratelimit_impl.cc")}
	// RuntimeKeyOptional is where a RuntimeUInt32 and its like need no runtime_key.
	RuntimeKeyOptional = Fact{From(27), envoySource("1.35.0", "api/envoy/config/core/v3/base.proto")}
)

// What the Lua filter does.
var (
	// LuaMetadataOnRedirects is where a script sees the metadata of redirect and direct-response routes.
	LuaMetadataOnRedirects = Fact{From(12), envoySource("1.20.0", "source/extensions/filters/http/lua/lua_filter.cc")}
	// LuaDefaultSourceCode is where the filter has default_source_code, and needs no inline_code.
	LuaDefaultSourceCode = Fact{From(15), envoyChangelog("1.23.0")}
	// LuaSendXFF is where httpCall has the option send_xff, the newest of those that have an older equivalent.
	LuaSendXFF = Fact{From(18), envoyChangelog("1.26.0")}
	// LuaMetadataByFilterName is where a script reads route metadata under its filter's own name, if there is any.
	LuaMetadataByFilterName = Fact{From(27), envoyChangelog("1.35.0")}
)

// envoySource links a file of envoyproxy/envoy at a release.
func envoySource(release, path string) string {
	return "https://github.com/envoyproxy/envoy/blob/v" + release + "/" + path
}

// envoyChangelog links a release's changelog in a later release, which holds them all in one format.
func envoyChangelog(release string) string {
	return envoySource("1.36.0", "changelogs/"+release+".yaml")
}
