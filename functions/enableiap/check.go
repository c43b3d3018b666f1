package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// check audits every gateway. Where the input shows that IAP is meant but an Ingress would miss it,
// it first runs the config that repairs that.
func check(pass *fn.Pass, _ fn.CheckOptions) {
	gateways := slices.DeleteFunc(pass.Mesh.InputGateways(), func(g *gateway.Gateway) bool { return g.Shape == gateway.Workload })
	// Of several copies, the cluster ends up with the last.
	last := map[string]*gateway.Gateway{}
	for _, g := range gateways {
		last[string(g.Shape)+" "+g.String()] = g
	}
	for _, g := range gateways {
		if last[string(g.Shape)+" "+g.String()] != g {
			continue
		}
		j := newJob(pass, &Config{}, g)
		bound := bindingOf(g)
		if !bound.validate(j) {
			continue
		}
		if repair := j.repairFor(bound.value); repair != nil {
			newJob(pass, repair, g).patchService()
		}
		j.audit()
	}
}

// repairFor returns a config if the Ingresses use ports without a BackendConfig, while exactly one
// BackendConfig with IAP lies beside them and protects nothing.
func (j *job) repairFor(bound gateway.Backends) *Config {
	config := &Config{Service: j.serviceRef()}
	used := portsOf(j.gateway, j.front.ingresses)
	for _, port := range used {
		if bound.Resolve(port) == "" {
			config.Ports = append(config.Ports, port.Key())
		}
	}
	if len(config.Ports) == 0 {
		return nil
	}
	for r := range j.Mesh.Lookup(iapConfigsByUser, j.gateway.Namespace, "", j.gateway.Name) {
		switch {
		case slices.ContainsFunc(used, func(p gateway.Port) bool { return bound.Resolve(p) == r.Name() }):
		case config.BackendConfig != "" && config.BackendConfig != r.Name():
			return nil
		default:
			config.BackendConfig = r.Name()
		}
	}
	if config.BackendConfig == "" {
		return nil
	}
	return config
}

// iapConfigsByUser holds each BackendConfig with IAP under the one Service that names it, or under "" if none does.
var iapConfigsByUser = &mesh.Index{Kinds: []mesh.Kind{backendConfigKind}, Keys: func(m *mesh.Mesh, r *manifest.Resource) []string {
	if !enablesIAP(r) {
		return nil
	}
	user := ""
	for service := range m.Lookup(servicesByBackendConfig, r.Namespace(), r.Name()) {
		if user != "" && user != service.Name() {
			return nil
		}
		user = service.Name()
	}
	return []string{user}
}}

var servicesByBackendConfig = &mesh.Index{Kinds: []mesh.Kind{mesh.ServiceKind}, Word: gateway.BackendConfigKey, Keys: func(_ *mesh.Mesh, r *manifest.Resource) []string {
	return configNames(bindingOf(gateway.FromService(r)).value)
}}

func (j *job) serviceRef() *ServiceRef {
	return &ServiceRef{Name: j.gateway.Name, Namespace: j.gateway.Namespace}
}
