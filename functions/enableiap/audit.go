package enableiap

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

var portUnprotected = rules.Add(fn.Rule{
	Code: "iap-port-unprotected", Severity: fn.Warning,
	Summary: "A port of a gateway with IAP resolves to no BackendConfig that turns IAP on, although an Ingress uses it or the config covers it.",
	Effect:  "GKE builds that backend without IAP and reports no error.",
	Advice:  "Add the port to `ports`, unless it is meant to be public.",
})

var ingressUnsupported = rules.Add(fn.Rule{
	Code: "iap-ingress-unsupported", Severity: fn.Error,
	Summary:  "A regional external Ingress leads to a port with IAP.",
	Effect:   "GKE refuses IAP on that class, and the Ingress does not sync.",
	Advice:   "Use the class `gce` or `gce-internal`, or a GKE Gateway.",
	Symptoms: []string{`IAP configuration is not supported`},
})

var entryIgnored = rules.Add(fn.Rule{
	Code: "iap-entry-ignored", Severity: fn.Warning,
	Summary: "GKE ignores a part of the backend-config annotations: an entry for no port of the Service, or the `beta.` key beside the current one.",
	Effect:  "The BackendConfig that it names does not apply, and GKE reports no error.",
	Advice:  "Key each entry by a port's name or number, under `cloud.google.com/backend-config`.",
})

var bypassed = rules.Add(fn.Rule{
	Code: "iap-bypassed", Severity: fn.Warning,
	Summary: "The gateway's Service is of type LoadBalancer, which gives it a second address.",
	Effect:  "Requests to that address skip IAP, and can forge the headers that IAP sets.",
	Advice:  "Make the Service ClusterIP with `neg: true`, or NodePort. Or set `audience`, so that the gateway demands IAP's token.",
})

// audit reports what would leave IAP off or bypassed on a gateway as it now stands.
func (j *job) audit() {
	bound, valid := j.readBinding()
	if !valid {
		return
	}
	hasBackendConfig := slices.ContainsFunc(j.gateway.Ports, func(p gateway.Port) bool { return j.turnsIAPOn(bound.value.Resolve(p)) })
	wantsIAP := !j.Checking || hasBackendConfig || slices.ContainsFunc(j.attached(backendPolicyKind), policyEnablesIAP)
	if j.front.viaIngress {
		j.auditEntries(bound)
		j.auditBackendConfigs(bound)
	}
	if !wantsIAP {
		return
	}
	j.auditPorts(bound)
	if j.front.viaGateway {
		j.auditPolicies()
		j.auditRoutes()
	}
	j.auditAddress()
}

func (j *job) auditEntries(bound jsonAnnotation[gateway.Backends]) {
	if bound.exists() && bound.value.Default == "" && len(bound.value.Ports) == 0 {
		j.Report(annotationInvalid, bound.place(), "%s has neither default nor ports, which GKE rejects; add an entry or remove it", bound.key)
	}
	for _, key := range slices.Sorted(maps.Keys(bound.value.Ports)) {
		if _, ok := j.gateway.Port(key); !ok {
			j.Report(entryIgnored, bound.place(), "GKE ignores the entry for %s: %s", bound.value.Ports[key], j.describeMissingPort(key))
		}
	}
	beta, hasBeta := j.gateway.Annotation(gateway.BetaBackendConfigKey)
	var hidden gateway.Backends
	if !hasBeta || bound.key == gateway.BetaBackendConfigKey || decode(beta.Value, &hidden) != nil {
		return
	}
	lost := slices.DeleteFunc(slices.Clone(j.gateway.Ports), func(p gateway.Port) bool {
		return hidden.Resolve(p) == "" || hidden.Resolve(p) == bound.value.Resolve(p)
	})
	if len(lost) > 0 {
		j.Report(entryIgnored, fn.At(beta.Resource, beta.Value),
			"GKE ignores what this says for %s, because %s is present; move what you need there and remove this key", listPorts(lost), gateway.BackendConfigKey)
	}
}

// auditPorts looks for ways in without IAP.
func (j *job) auditPorts(bound jsonAnnotation[gateway.Backends]) {
	for _, b := range j.front.ingresses {
		port, ok := j.gateway.Port(node.Text(b.port))
		switch name := bound.value.Resolve(port); {
		case !ok:
			j.Report(portMissing, b.place(), "%s", j.describeMissingPort(node.Text(b.port)))
		case name == "":
			j.Report(portUnprotected, b.place(), "this Ingress uses port %s, which has no BackendConfig and so no IAP; add it to ports in EnableIAP", port)
		case len(j.backendConfigs(name)) > 0 && !j.turnsIAPOn(name) && !j.isMeantForIAP(name):
			j.Report(portUnprotected, b.place(), "this Ingress uses port %s, whose BackendConfig %s has no IAP; add it to ports in EnableIAP", port, name)
		case b.resource.Annotation(ingressClassKey) == regionalClass && j.isMeantForIAP(name):
			j.Report(ingressUnsupported, b.place(), "GKE refuses IAP on an Ingress of class %s; use gce or gce-internal", regionalClass)
		}
	}
	if j.Checking || !j.front.viaIngress || len(j.ports) > 0 || len(j.front.ingresses) > 0 {
		return
	}
	for _, port := range j.gateway.Ports {
		if name := bound.value.Resolve(port); !j.isMeantForIAP(name) {
			j.Report(portUnprotected, bound.place(), "port %s has an entry of its own, %q, which wins over the default; add it to ports to protect it", port, name)
		}
	}
}

func (j *job) auditAddress() {
	if j.gateway.Type != gateway.LoadBalancer {
		return
	}
	open := slices.DeleteFunc(slices.Clone(j.gateway.Ports), func(p gateway.Port) bool { return p.IsStatus() || j.demandsToken(p) })
	if len(open) == 0 {
		return
	}
	at := j.atGateway()
	if stated := node.Get(j.gateway.Resource.Root(), "spec", "type"); stated != nil {
		at = fn.At(j.gateway.Resource, stated)
	}
	j.Report(bypassed, at, "type LoadBalancer gives the gateway a second address, where %s can be reached without IAP; use ClusterIP or NodePort",
		listPorts(open))
}

// isMeantForIAP reports whether a BackendConfig has IAP on, or is evidently supposed to.
func (j *job) isMeantForIAP(name string) bool {
	if j.Checking {
		return j.turnsIAPOn(name) || slices.Contains(strings.FieldsFunc(name, isSeparator), "iap")
	}
	return j.turnsIAPOn(name) || name == j.config.backendConfig()
}

func isSeparator(r rune) bool { return r == '-' || r == '.' }
