package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var policyMissing = rules.Add(fn.Rule{
	Code: "iap-backend-policy-missing", Severity: fn.Error,
	Summary: "IAP is off behind a GKE Gateway.",
	Effect:  "A GKE Gateway ignores BackendConfigs, and no GCPBackendPolicy turns IAP on for the Service.",
	Advice:  "Run `meshpatch run enable-iap generate=true`, which writes the policy.",
})

var policyCoversAll = rules.Add(fn.Rule{
	Code: "iap-backend-policy-all-ports", Severity: fn.Warning,
	Summary: "IAP will ask for a login on a port that `ports` leaves out.",
	Effect:  "A GKE Gateway routes to that port, and a GCPBackendPolicy covers the whole Service.",
	Advice:  "Give the public port a Service of its own, or add it to `ports`.",
})

var policiesByTarget = &mesh.Index{Kinds: []mesh.Kind{backendPolicyKind, healthCheckPolicyKind}, Keys: func(_ *mesh.Mesh, r *manifest.Resource) []string {
	return []string{node.Text(r.Root(), "spec", "targetRef", "name")}
}}

// policies returns the policies of one kind that are attached to the gateway's Service.
func (j *job) policies(k mesh.Kind) []*manifest.Resource {
	g := j.gateway
	return slices.DeleteFunc(slices.Collect(j.Mesh.Lookup(policiesByTarget, g.Namespace, g.Name)), func(r *manifest.Resource) bool {
		return r.Kind() != k.Name || !refersTo(node.Get(r.Root(), "spec", "targetRef"), r, mesh.ServiceKind, g.Name, g.Namespace)
	})
}

// generatePolicies reuses a policy of any name, because GKE attaches only one of each kind to a Service.
func (j *job) generatePolicies() {
	name := j.gateway.Name + "-iap"
	target := func(usersOwn *node.Node) setting {
		if usersOwn != nil {
			return setting{}
		}
		return setting{path: []string{"targetRef"}, value: mesh.ServiceKind.Reference(j.gateway.Name)}
	}
	j.provide(backendPolicyKind, name, j.Mesh.Editable(j.policies(backendPolicyKind)), func(usersOwn *node.Node) []setting {
		return []setting{
			{path: []string{"default", "iap", "enabled"}, value: node.Bool(true)},
			clientSetting(j.config.OAuthClientID, "default", "iap", "clientID"),
			clientSetting(j.config.OAuthSecret, "default", "iap", "oauth2ClientSecret", "name"),
			target(usersOwn),
		}
	})
	j.provide(healthCheckPolicyKind, name, j.Mesh.Editable(j.policies(healthCheckPolicyKind)), func(usersOwn *node.Node) []setting {
		if node.Get(usersOwn, "default", "config") != nil {
			return nil
		}
		return []setting{{path: []string{"default", "config"}, value: j.healthCheckConfig()}, target(usersOwn)}
	})
}

// healthCheckConfig probes the pods, since a GKE Gateway always uses NEGs.
func (j *job) healthCheckConfig() *node.Node {
	port, err := probePort(j.gateway, true)
	if err != nil {
		j.Report(healthUnknown, j.atGateway(), "cannot derive the health check: %v", err)
		return nil
	}
	return node.Map(node.Entry("type", node.String("HTTP")), node.Entry("httpHealthCheck", node.Map(
		node.Entry("portSpecification", node.String("USE_FIXED_PORT")),
		node.Entry("port", node.Int(port)), node.Entry("requestPath", node.String(readyPath)),
	)))
}

// attached returns the policies that the Service will have: those of the input, or else the cluster's.
func (j *job) attached(k mesh.Kind) []*manifest.Resource {
	if found := j.surviving(j.Mesh.Editable(j.policies(k)), j.config.Generate); len(found) > 0 {
		return found
	}
	return j.surviving(j.policies(k), false)
}

func (j *job) hasIAPPolicy() bool {
	return slices.ContainsFunc(j.attached(backendPolicyKind), policyEnablesIAP)
}

func policyEnablesIAP(r *manifest.Resource) bool {
	return node.IsTrue(r.Root(), "spec", "default", "iap", "enabled")
}

// auditPolicies is for a gateway behind a GKE Gateway that is meant to have IAP.
func (j *job) auditPolicies() {
	policies := j.attached(backendPolicyKind)
	reportOff := func(at fn.Place, fault string) {
		finding := j.Report(policyMissing, at, "%s for %s, which is behind a GKE Gateway; run EnableIAP with generate: true", fault, j.gateway)
		finding.FixWith(&Config{Service: j.serviceRef(), Generate: true, LoadBalancer: viaGateway})
	}
	if len(policies) == 0 {
		reportOff(j.atGateway(), "no GCPBackendPolicy turns IAP on")
	}
	for _, r := range policies {
		iap := node.Get(r.Root(), "spec", "default", "iap")
		if !policyEnablesIAP(r) {
			reportOff(fn.At(r, iap), "this policy leaves IAP off")
		} else {
			j.auditPolicyClient(r, iap)
		}
	}
}

// auditRoutes looks for ports that get IAP although the config leaves them out.
func (j *job) auditRoutes() {
	for _, route := range j.front.routes {
		if port, ok := j.gateway.Port(node.Text(route.port)); ok && len(j.ports) > 0 && !slices.Contains(j.ports, port) {
			j.Report(policyCoversAll, route.place(), "IAP will cover port %s too, since a GCPBackendPolicy cannot single out ports", port)
		}
	}
}
