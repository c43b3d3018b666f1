package enableiap

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
)

var entryIgnored = rules.Add(fn.Rule{
	Code: "iap-entry-ignored", Severity: fn.Warning,
	Summary: "GKE silently ignores an entry of the backend-config annotation.",
	Effect:  "It is for no port of the Service, or under the `beta.` key beside the current one, so its BackendConfig does not apply.",
	Advice:  "Key each entry by a port's name or number, under `cloud.google.com/backend-config`.",
})

// audit reports what would leave IAP off or bypassed on a gateway as it now stands.
func (j *job) audit() {
	bound := bindingOf(j.gateway)
	if !bound.validate(j) {
		return
	}
	hasBackendConfig := slices.ContainsFunc(j.gateway.Ports, func(p gateway.Port) bool { return j.turnsIAPOn(bound.value.Resolve(p)) })
	wantsIAP := j.wanted != "" || hasBackendConfig || j.hasIAPPolicy()
	if j.front.viaIngress {
		j.auditEntries(bound)
		j.auditBackendConfigs(bound)
	}
	j.auditProbes(bound.value)
	if !wantsIAP {
		return
	}
	j.auditPorts(bound)
	if j.front.viaGateway {
		j.auditPolicies()
		j.auditRoutes()
	}
	j.auditBypasses()
}

func (j *job) auditEntries(bound jsonAnnotation[gateway.Backends]) {
	if bound.exists() && bound.value.Default == "" && len(bound.value.Ports) == 0 {
		j.Report(annotationInvalid, bound.place(), "GKE rejects this annotation, which has neither default nor ports; add an entry or remove it")
	}
	for _, key := range slices.Sorted(maps.Keys(bound.value.Ports)) {
		if _, ok := j.gateway.Port(key); !ok {
			j.Report(entryIgnored, bound.place(), "GKE ignores the entry for %s: %s", bound.value.Ports[key], j.describeMissingPort("the gateway", key))
		}
	}
	beta := readJSON[gateway.Backends](j.gateway, gateway.BetaBackendConfigKey)
	lost := lists.Filter(j.gateway.Ports, func(p gateway.Port) bool {
		return beta.value.Resolve(p) != "" && beta.value.Resolve(p) != bound.value.Resolve(p)
	})
	if len(lost) > 0 {
		j.Report(entryIgnored, beta.place(),
			"GKE ignores what this says for %s, because %s is present; move what you need there and remove this key", listPorts(lost), gateway.BackendConfigKey)
	}
}

// isMeantForIAP reports whether a BackendConfig has IAP on, or is evidently supposed to.
func (j *job) isMeantForIAP(name string) bool {
	if j.wanted == "" {
		return j.turnsIAPOn(name) || slices.Contains(strings.FieldsFunc(name, isSeparator), "iap")
	}
	return j.turnsIAPOn(name) || name == j.wanted
}

func isSeparator(r rune) bool { return r == '-' || r == '.' }
