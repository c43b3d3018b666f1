package targetistio

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
)

// valueRule is applied to each object of some messages, or of all if it names none, where a patch meets its targets.
type valueRule struct {
	rule     rule
	messages []string
	apply    func(patch, *envoy.Object)
}

// applyRules applies several rules in one walk of a patch's value.
func applyRules(p patch, valueRules ...valueRule) {
	p.Walk(func(o *envoy.Object) {
		for _, r := range valueRules {
			if p.on(r.rule) != 0 && (r.messages == nil || slices.Contains(r.messages, o.Message)) {
				r.apply(p, o)
			}
		}
	})
}

// useV3API rewrites untyped settings, and the types and fields of Envoy's v2 API.
func useV3API(j *job) {
	for _, p := range j.patches() {
		untyped := false
		applyRules(p,
			valueRule{configUntyped, nil, func(p patch, o *envoy.Object) { untyped = typeConfigs(p, o) || untyped }},
			valueRule{configMissing, envoy.FilterTypes, addTypedConfig},
			valueRule{typeV2, []string{envoy.AnyType}, useV3Type},
			valueRule{fieldV2, nil, useV3Fields},
			valueRule{fieldV2, []string{pluginConfigType, vmConfigType}, packWasmConfiguration},
			valueRule{configUntyped, nil, func(_ patch, o *envoy.Object) {
				if untyped {
					tightenValues(o)
				}
			}},
			valueRule{fieldDropped, nil, dropMisplacedDefaults},
			valueRule{transportVersion, transportTypes, requireV3Transport},
		)
	}
}

// replacePlugins rewrites or removes the Wasm plugins that Istio's proxy no longer has.
func replacePlugins(j *job) {
	j.eachPatch(statsNative, useNativeStats)
	j.eachPatch(exchangeRemoved, removeMetadataExchange)
}

// checkShapes reports values of the wrong shape, before a rewrite can drop or overwrite them.
func checkShapes(j *job) { j.eachPatch(valueMalformed, verifyShapes) }

// portLua checks each script, and rewrites the methods and fields that the target versions lack.
func portLua(j *job) {
	inlined := &envoyfilter.Index[patch]{}
	for _, p := range j.patches() {
		applyRules(p,
			valueRule{luaSyntax, []string{envoy.LuaType, envoy.LuaPerRouteType}, checkScripts},
			valueRule{valueMalformed, []string{envoy.LuaType}, checkOneDefault},
			valueRule{luaInlineCode, []string{envoy.LuaType}, func(p patch, o *envoy.Object) { useInlineCode(p, o, inlined) }},
		)
	}
	for _, p := range j.patches() {
		applyRules(p, valueRule{valueMalformed, []string{envoy.LuaType}, func(p patch, o *envoy.Object) { followInlineCode(p, o, inlined) }})
	}
}

var olderFields = []valueRule{
	{disabledByDefault, []string{envoy.HTTPFilter}, refuseDisabled},
	{fieldDropped, []string{envoy.LuaType}, dropLuaExtras},
	{allowedHeaders, []string{extAuthzType}, moveAllowedHeaders},
	{stringMatch, []string{headerMatcherType}, replaceStringMatch},
	{appendAction, []string{headerOptionType}, replaceAppendAction},
	{regexEngine, []string{regexType}, nameRegexEngine},
	{fieldRequired, slices.Collect(maps.Keys(requirements)), addRequiredField},
	{authnGone, nil, refuseAuthnReferences},
	{valueMalformed, []string{envoy.HTTPFilter, envoy.NetworkFilter}, checkFilter},
	{valueMalformed, []string{envoy.LuaPerRouteType, extAuthzType + "PerRoute"}, checkDisabledIsTrue},
	{extensionGone, []string{gzipType}, refuseGzip},
	{extensionGone, []string{vmConfigType}, refuseGonePlugin},
	{typedStruct, []string{envoy.AnyType}, useUDPATypedStruct},
}

// useOlderFields writes the older equivalent of each field that the target versions lack, and refuses what has none.
func useOlderFields(j *job) {
	for _, p := range j.patches() {
		applyRules(p, olderFields...)
	}
}

// verifyAPI reports what is left that istiod or Envoy would not accept.
func verifyAPI(j *job) {
	j.eachPatch(apiLacking, verifyValue)
	for _, f := range j.filters {
		verifyPinnedTypes(f)
	}
}
