package enableiap

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// check audits every gateway. Where the input shows that IAP is meant but an Ingress would miss it,
// it first runs the config that mends that.
func check(pass *fn.Pass, _ fn.CheckOptions) {
	stock := takeInventory(pass)
	gateways := slices.DeleteFunc(gateway.Find(pass.Set), func(g *gateway.Gateway) bool { return g.Shape == gateway.Workload })
	// Of several copies, the cluster ends up with the last.
	last := map[string]*gateway.Gateway{}
	for _, g := range gateways {
		last[string(g.Shape)+" "+g.String()] = g
	}
	for _, g := range gateways {
		if last[string(g.Shape)+" "+g.String()] != g {
			continue
		}
		j := newJob(pass, &Config{}, stock, g)
		bound, valid := j.readBinding()
		if !valid {
			continue
		}
		if repair := j.repairFor(bound.value); repair != nil {
			newJob(pass, repair, stock, g).patchService()
			pass.Suggest(repair)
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
	idle := map[string]bool{}
	for _, r := range j.stock.in(j.gateway.Namespace, backendConfigKind, "iap") {
		protects := slices.ContainsFunc(used, func(p gateway.Port) bool { return bound.Resolve(p) == r.Name() })
		if enablesIAP(r) && !protects && !j.isNamedByAnotherService(r.Name()) {
			idle[r.Name()] = true
		}
	}
	if len(idle) != 1 {
		return nil
	}
	config.BackendConfig = slices.Collect(maps.Keys(idle))[0]
	return config
}

func (j *job) isNamedByAnotherService(name string) bool {
	return slices.ContainsFunc(j.stock.in(j.gateway.Namespace, serviceKind, name), func(r *manifest.Resource) bool {
		var bound gateway.Backends
		text := cmp.Or(r.Annotation(gateway.BackendConfigKey), r.Annotation(gateway.BetaBackendConfigKey))
		return r.Name() != j.gateway.Name && decode(node.String(text), &bound) == nil &&
			(bound.Default == name || slices.Contains(slices.Collect(maps.Values(bound.Ports)), name))
	})
}

func (j *job) serviceRef() *ServiceRef {
	return &ServiceRef{Name: j.gateway.Name, Namespace: j.gateway.Namespace}
}
