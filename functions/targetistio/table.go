package targetistio

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
)

// table is the rules in the order they run. Old forms are brought up to Envoy's v3 API first, so that the later rules
// know only that. Whatever the rewrites leave is then compared with the target's API.
var table = []func(*job){
	portAPIVersions,
	checkKindFields,
	portVirtualServices,

	inFilters(convertLegacySpec),
	inFilters(checkSpec),
	checkPins,
	inValues(
		valueRule{configUntyped, nil, typeConfigs},
		valueRule{configMissing, filterTypes, addTypedConfig},
		valueRule{typeV2, []string{envoy.AnyType}, useV3Type},
		valueRule{fieldV2, nil, useV3Fields},
		valueRule{fieldV2, []string{pluginConfigType, vmConfigType}, packWasmConfiguration},
		valueRule{configUntyped, nil, tightenValues},
		valueRule{fieldDropped, nil, dropMisplacedDefaults},
		valueRule{transportVersion, transportTypes, requireV3Transport},
	),
	inPatches(statsNative, useNativeStats),
	inPatches(exchangeRemoved, removeMetadataExchange),
	inFilters((*filter).read),
	inPatches(valueMalformed, verifyShapes),
	useCanonicalNames,

	inPatches(insertFirst, replaceInsertFirst),
	inPatches(listenerFilterMerged, mergeListenerFilter),
	inPatches(featureIgnored, checkFeatures),
	checkPriorities,
	checkAnchors,

	inValues(
		valueRule{luaSyntax, []string{luaType, luaPerRouteType}, checkScripts},
		valueRule{valueMalformed, []string{luaType}, checkOneDefault},
		valueRule{luaInlineCode, []string{luaType}, useInlineCode},
		valueRule{wrapperRemoved, holderTypes, unwrapEntry},
	),
	inValues(valueRule{valueMalformed, []string{luaType}, followInlineCode}),
	disableOnHosts,
	portRouteEntries,

	inValues(
		valueRule{disabledByDefault, []string{envoy.HTTPFilter}, refuseDisabled},
		valueRule{fieldDropped, []string{luaType}, dropLuaExtras},
		valueRule{allowedHeaders, []string{extAuthzType}, moveAllowedHeaders},
		valueRule{stringMatch, []string{headerMatcherType}, replaceStringMatch},
		valueRule{appendAction, []string{headerOptionType}, replaceAppendAction},
		valueRule{regexEngine, []string{regexType}, nameRegexEngine},
		valueRule{fieldRequired, slices.Collect(maps.Keys(requirements)), addRequiredField},
		valueRule{authnGone, nil, refuseAuthnReferences},
		valueRule{valueMalformed, []string{envoy.HTTPFilter, envoy.NetworkFilter}, checkFilter},
		valueRule{valueMalformed, []string{luaPerRouteType, extAuthzType + "PerRoute"}, checkDisabledIsTrue},
		valueRule{extensionGone, []string{gzipType}, refuseGzip},
		valueRule{extensionGone, []string{vmConfigType}, refuseGonePlugin},
		valueRule{typedStruct, []string{envoy.AnyType}, useUDPATypedStruct},
	),
	inPatches(apiLacking, verifyValue),
	inFilters(verifyPinnedTypes),
}

// valueRule is applied to each object of some messages, or of all if it names none, where a patch meets its targets.
type valueRule struct {
	rule     rule
	messages []string
	apply    func(*patch, *envoy.Object)
}

// inValues applies several rules in one walk.
func inValues(valueRules ...valueRule) func(*job) {
	return func(j *job) {
		for _, p := range j.patches() {
			p.walk(func(o *envoy.Object) {
				for _, r := range valueRules {
					if p.on(r.rule) != 0 && (r.messages == nil || slices.Contains(r.messages, o.Message)) {
						r.apply(p, o)
					}
				}
			})
		}
	}
}

func inPatches(r rule, apply func(*patch)) func(*job) {
	return func(j *job) {
		for _, p := range j.patches() {
			if p.on(r) != 0 {
				apply(p)
			}
		}
	}
}

func inFilters(apply func(*filter)) func(*job) {
	return func(j *job) {
		for _, f := range j.filters {
			apply(f)
		}
	}
}
