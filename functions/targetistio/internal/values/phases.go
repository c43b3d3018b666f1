// Package values checks and ports what an EnvoyFilter says to Envoy: the types, fields and Lua scripts in each patch's value.
package values

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

// valueRule is applied to each object of some messages, or of all if it names none, where a patch meets its targets.
type valueRule struct {
	rule     rewrite.Rule
	messages []string
	apply    func(rewrite.Patch, *envoy.Object)
}

// applyRules applies several rules in one walk of a patch's value.
func applyRules(p rewrite.Patch, valueRules ...valueRule) {
	p.Walk(func(o *envoy.Object) {
		for _, r := range valueRules {
			if p.On(r.rule) != 0 && (r.messages == nil || slices.Contains(r.messages, o.Message)) {
				r.apply(p, o)
			}
		}
	})
}

// UseV3API rewrites untyped settings, and the types and fields of Envoy's v2 API.
func UseV3API(j *rewrite.Job) {
	for _, p := range j.Patches() {
		untyped := false
		applyRules(p,
			valueRule{configUntyped, nil, func(p rewrite.Patch, o *envoy.Object) { untyped = typeConfigs(p, o) || untyped }},
			valueRule{configMissing, extensionTypes, addTypedConfig},
			valueRule{typeV2, []string{envoy.AnyType}, useV3Type},
			valueRule{fieldV2, nil, useV3Fields},
			valueRule{fieldV2, []string{pluginConfigType, vmConfigType}, packWasmConfiguration},
			valueRule{configUntyped, nil, func(_ rewrite.Patch, o *envoy.Object) {
				if untyped {
					tightenValues(o)
				}
			}},
			valueRule{fieldDropped, nil, dropMisplacedDefaults},
			valueRule{transportVersion, transportTypes, requireV3Transport},
		)
	}
}

// ReplacePlugins rewrites or removes the Wasm plugins that Istio's proxy no longer has.
func ReplacePlugins(j *rewrite.Job) {
	j.EachPatch(statsNative, useNativeStats)
	j.EachPatch(exchangeRemoved, removeMetadataExchange)
}

// CheckShapes reports values of the wrong shape, before a rewrite can drop or overwrite them.
func CheckShapes(j *rewrite.Job) { j.EachPatch(rewrite.ValueMalformed, verifyShapes) }

// PortLua checks each script, and rewrites the methods and fields that the target versions lack.
func PortLua(j *rewrite.Job) {
	scripts := valueRule{luaSyntax, []string{envoy.LuaType, envoy.LuaPerRouteType}, checkScripts}
	for _, p := range j.ExtensionScripts() {
		applyRules(p, scripts)
	}
	inlined := &envoyfilter.Index[rewrite.Patch]{}
	for _, p := range j.Patches() {
		applyRules(p,
			scripts,
			valueRule{rewrite.ValueMalformed, []string{envoy.LuaType}, checkOneDefault},
			valueRule{luaInlineCode, []string{envoy.LuaType}, func(p rewrite.Patch, o *envoy.Object) { useInlineCode(p, o, inlined) }},
		)
	}
	for _, p := range j.Patches() {
		applyRules(p, valueRule{rewrite.ValueMalformed, []string{envoy.LuaType}, func(p rewrite.Patch, o *envoy.Object) { followInlineCode(p, o, inlined) }})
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
	{rewrite.AuthnGone, nil, refuseAuthnReferences},
	{rewrite.ValueMalformed, []string{envoy.HTTPFilter, envoy.NetworkFilter}, checkFilter},
	{extensionGone, []string{gzipType}, refuseGzip},
	{extensionGone, []string{vmConfigType}, refuseGonePlugin},
	{typedStruct, []string{envoy.AnyType}, useUDPATypedStruct},
}

// UseOlderFields writes the older equivalent of each field that the target versions lack, and refuses what has none.
func UseOlderFields(j *rewrite.Job) {
	for _, p := range j.Patches() {
		applyRules(p, olderFields...)
	}
}

// VerifyAPI reports what is left that istiod or Envoy would not accept.
func VerifyAPI(j *rewrite.Job) {
	j.EachPatch(rewrite.ApiLacking, verifyValue)
	for _, f := range j.Filters {
		verifyPinnedTypes(f)
	}
	j.EachPatch(rewrite.ValueMalformed, checkValue)
}
