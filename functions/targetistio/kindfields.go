package targetistio

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var kindFieldLacking = declare(istio.UpTo(istio.Newest-1), fn.Rule{
	Code: "istio-field-lacking", Severity: fn.Error,
	Summary: "An Istio resource other than an EnvoyFilter uses a field, value or path template that the target lacks.",
	Effect: "The resource is rejected, or the field is pruned. Without `serviceAccounts` a rule matches every caller, " +
		"and without `targetRefs` a policy covers its whole namespace.",
	Advice: "Do without it, or target an Istio that has it.",
})

// addedFields gives, by kind, the first minor whose CRD has a field or value that the kind did not have from Istio 1.9.
// A key is the end of the field's path below spec.
var addedFields = map[string]map[string]istio.Minor{
	"AuthorizationPolicy": {
		"targetRef": 20, "targetRefs": 22, "source.notServiceAccounts": 25, "source.serviceAccounts": 25, "source.notTrustDomains": 30,
		"source.trustDomains": 30,
	},
	"DestinationRule": {
		"outlierDetection.consecutiveLocalOriginFailures": 11, "outlierDetection.splitExternalLocalOriginErrors": 11,
		"localityLbSetting.failoverPriority": 12, "tls.insecureSkipVerify": 12, "loadBalancer.simple=LEAST_REQUEST": 14,
		"loadBalancer.warmupDurationSecs": 14, "trafficPolicy.tunnel": 14, "workloadSelector": 14, "tcp.maxConnectionDuration": 15,
		"consistentHash.maglev": 16, "consistentHash.ringHash": 16, "http.maxConcurrentStreams": 21, "tcp.idleTimeout": 21,
		"trafficPolicy.proxyProtocol": 21, "tls.caCrl": 22, "loadBalancer.warmup": 24, "trafficPolicy.retryBudget": 27,
		"httpCookie.attributes": 28, "http.http2KeepAlive": 31, "loadBalancer.zoneAwareLbSetting": 31,
		"outlierDetection.outlierDetectionHttpErrorCodes": 31, "retryBudget.budgetInterval": 31,
	},
	"Gateway": {
		"tls.mode=OPTIONAL_MUTUAL": 19, "tls.caCrl": 22, "tls.credentialNames": 26, "tls.tlsCertificates": 26,
		"tls.caCertCredentialName": 28, "tls.insecureSkipVerify": 31,
	},
	"RequestAuthentication": {
		"jwtRules.outputClaimToHeaders": 17, "targetRef": 20, "jwtRules.fromCookies": 21, "jwtRules.timeout": 22, "targetRefs": 22,
		"jwtRules.spaceDelimitedClaims": 28,
	},
	"ServiceEntry": {
		"resolution=DNS_ROUND_ROBIN": 12, "resolution=DYNAMIC_DNS": 28,
	},
	"Sidecar": {
		"ingress.tls": 13, "tls.mode=OPTIONAL_MUTUAL": 19, "inboundConnectionPool": 20, "ingress.connectionPool": 20,
		"http.maxConcurrentStreams": 21, "tcp.idleTimeout": 21, "tls.caCrl": 22, "tls.credentialNames": 26, "tls.tlsCertificates": 26,
		"tls.caCertCredentialName": 28, "http.http2KeepAlive": 31, "tls.insecureSkipVerify": 31,
	},
	"Telemetry": {
		"accessLogging": 11, "metrics": 11, "accessLogging.filter": 13, "tracing.useRequestIdForTraceSampling": 13,
		"accessLogging.match": 14, "tracing.match": 14, "metrics.reportingInterval": 17, "targetRef": 20, "targetRefs": 22,
		"tracing.enableIstioTags": 25, "customTags.*.formatter": 29, "tracing.disableContextPropagation": 30,
	},
	"VirtualService": {
		"redirect.derivePort": 12, "redirect.port": 12, "redirect.scheme": 12, "http.directResponse": 15, "match.statPrefix": 15,
		"http.mirrors": 19, "rewrite.uriRegexRewrite": 19, "corsPolicy.unmatchedPreflights": 23, "retries.backoff": 26,
		"retries.retryIgnorePreviousHosts": 26, "redirect.prefixRewrite": 31,
	},
	"WasmPlugin": {
		"vmConfig": 14, "match": 16, "failStrategy": 19, "targetRef": 20, "type": 20, "targetRefs": 22, "failStrategy=FAIL_RELOAD": 27,
	},
	"WorkloadGroup": {
		"probe.grpc": 25,
	},
}

// fieldAdvice says what did the same before.
var fieldAdvice = map[string]string{
	"source.serviceAccounts": "use principals", "source.notServiceAccounts": "use notPrincipals",
	"source.trustDomains": "use principals", "source.notTrustDomains": "use notPrincipals",
	"targetRef": "use a selector", "targetRefs": "use a selector", "loadBalancer.simple=LEAST_REQUEST": "use LEAST_CONN",
}

// checkKindFields parses only the resources that mention something which the target lacks.
func checkKindFields(j *job) {
	oldest := j.target.Minors.First()
	for _, r := range j.All() {
		if servedVersions[r.Identity().Group()+"/"+r.Kind()] == nil || r.LocalConfig() {
			continue
		}
		for key, since := range addedFields[r.Kind()] {
			if since > oldest && r.Mentions(key[strings.LastIndexAny(key, ".=")+1:]) {
				j.checkAddedFields(r, node.Get(r.Root(), "spec"), "")
				break
			}
		}
		if r.Kind() == "AuthorizationPolicy" && !istio.PathTemplates.Has(oldest) && r.Mentions("{*") {
			j.checkPathTemplates(r)
		}
	}
}

func (j *job) checkAddedFields(r *manifest.Resource, parent *node.Node, parentName string) {
	for _, item := range node.Items(parent) {
		j.checkAddedFields(r, item, parentName)
	}
	added, oldest := addedFields[r.Kind()], j.target.Minors.First()
	for name, value := range node.Fields(parent) {
		key := strings.TrimPrefix(parentName+"."+name, ".")
		if added[key] <= oldest {
			key += "=" + node.Text(value)
		}
		switch since := added[key]; {
		case node.IsNull(value):
		case since > oldest:
			j.Report(kindFieldLacking.Rule, fn.At(r, node.Key(parent, name)), "Istio %s lacks %s, so it would reject the %s or act without that; %s, or target %s or later",
				j.target.Minors&^istio.From(since), key, r.Kind(), cmp.Or(fieldAdvice[key], "do without it"), since)
		case parentName == "customTags":
			// Its keys are the user's own.
			j.checkAddedFields(r, value, parentName+".*")
		default:
			j.checkAddedFields(r, value, name)
		}
	}
}

func (j *job) checkPathTemplates(r *manifest.Resource) {
	for _, rule := range j.items(r, r.Root(), "spec", "rules") {
		for _, to := range j.items(r, rule, "to") {
			for _, path := range slices.Concat(j.items(r, to, "operation", "paths"), j.items(r, to, "operation", "notPaths")) {
				if strings.Contains(path.Value, "{*}") || strings.Contains(path.Value, "{**}") {
					j.Report(kindFieldLacking.Rule, fn.At(r, path), "Istio %s reads this path template as plain text, which no request matches; "+
						"use a * at the start or the end, or target %s or later", j.target.Minors&^istio.PathTemplates.Set, istio.PathTemplates.First())
				}
			}
		}
	}
}

// items returns the list at a path below a node of r. It reports a value of another shape on the way, which would hide the items.
func (j *job) items(r *manifest.Resource, n *node.Node, path ...string) []*node.Node {
	for _, key := range path {
		if !node.IsNull(n) && !node.IsMap(n) {
			j.Report(fn.Malformed, fn.At(r, n), "this must be a map, not %s", node.Describe(n))
		}
		n = node.Get(n, key)
	}
	if !node.IsNull(n) && !node.IsList(n) {
		j.Report(fn.Malformed, fn.At(r, n), "this must be a list, not %s", node.Describe(n))
	}
	return node.Items(n)
}
