package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
)

// table is the rules in the order they run. Old forms are brought up to Envoy's v3 API first, so that the later rules
// know only that. Whatever the rewrites leave is then compared with the target's API.
var table = []func(*job){
	inValues(
		valueRule{luaSyntax, []string{luaType, luaPerRouteType}, checkScripts},
		valueRule{valueMalformed, []string{luaType}, checkOneDefault},
		valueRule{luaInlineCode, []string{luaType}, useInlineCode},
		valueRule{wrapperRemoved, holderTypes, unwrapEntry},
	),
	portRouteEntries,
	inValues(
		valueRule{disabledByDefault, []string{envoy.HTTPFilter}, refuseDisabled},
	),
	inPatches(apiLacking, verifyValue),
}

var priorityIgnored = declare(envoy.UpTo(10), fn.Rule{Code: "priority-ignored", Severity: fn.Error, Summary: "x"})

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
