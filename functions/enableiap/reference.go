package enableiap

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var configMissing = rules.Add(fn.Rule{
	Code: "iap-backendconfig-missing", Severity: fn.Warning,
	Summary:  "GKE will not find the BackendConfig that the gateway names.",
	Effect:   "Unless it is applied from elsewhere, the Ingress stops syncing and its backend stays as it was, without IAP.",
	Advice:   "Put the BackendConfig in the Service's namespace, or set `generate: true`. If it is already on the cluster, show it with `--live`.",
	Symptoms: []string{`no BackendConfig for service port exists`},
})

var configMisplaced = configMissing.As(fn.Error, "if the BackendConfig that the config names is in another namespace")

var configDisabled = rules.Add(fn.Rule{
	Code: "iap-disabled", Severity: fn.Error, UnderCheck: fn.Warning,
	Summary: "The BackendConfig for IAP leaves IAP off.",
	Effect:  "GKE builds the backend without IAP and reports no error.",
	Advice:  "Set `spec.iap.enabled: true`, or let EnableIAP do so with `generate: true`.",
})

var cdnConflict = rules.Add(fn.Rule{
	Code: "iap-cdn-conflict", Severity: fn.Error,
	Summary:  "GKE refuses a BackendConfig with both IAP and Cloud CDN.",
	Effect:   "The Ingress stops syncing, and its backend stays as it was.",
	Advice:   "Turn `cdn.enabled` off, or serve the cached content from another Service.",
	Symptoms: []string{`iap and cdn cannot be enabled`},
})

// backendConfigs returns what a name in the annotation refers to: in the input, or else on the cluster.
func (j *job) backendConfigs(name string) []*manifest.Resource {
	if name == "" {
		return nil
	}
	isGenerated := j.config.Generate && name == j.config.backendConfig()
	return j.surviving(j.Mesh.Named(backendConfigKind, j.gateway.Namespace, name), isGenerated)
}

func enablesIAP(backendConfig *manifest.Resource) bool {
	return node.IsTrue(backendConfig.Root(), "spec", "iap", "enabled")
}

func (j *job) turnsIAPOn(name string) bool {
	return slices.ContainsFunc(j.backendConfigs(name), enablesIAP)
}

// auditBackendConfigs looks at each BackendConfig that a port resolves to.
func (j *job) auditBackendConfigs(bound jsonAnnotation[gateway.Backends]) {
	names := lists.Distinct(lists.Map(j.gateway.Ports, bound.value.Resolve))
	if j.wanted != "" || slices.ContainsFunc(names, j.turnsIAPOn) {
		j.auditNEG()
	}
	used := lists.Map(portsOf(j.gateway, j.front.ingresses), bound.value.Resolve)
	for _, name := range names {
		found := j.backendConfigs(name)
		if name != "" && len(found) == 0 {
			j.reportMissing(name, slices.Contains(used, name), bound.place())
		}
		for _, r := range found {
			j.doubtNamespace(r)
			j.auditBackendConfig(r)
		}
	}
}

// reportMissing stays quiet about a BackendConfig that is none of the config's business, unless the
// input holds the Ingress that needs it: the gateway and the load balancer often sit in different packages.
func (j *job) reportMissing(name string, isUsed bool, at fn.Place) {
	isOurs := name == j.wanted
	if !isOurs && !isUsed && !j.isMeantForIAP(name) {
		return
	}
	switch elsewhere := j.elsewhere(name); {
	case elsewhere != nil:
		rule := configMissing
		if isOurs {
			rule = configMisplaced
		}
		j.Report(rule, at, "BackendConfig %s is in namespace %s, but GKE looks for it in %s; move it there",
			name, elsewhere.Namespace(), j.gateway.Namespace)
	case isOurs:
		j.Report(configMissing, at, "BackendConfig %s is not in the input; add generate=true to write it, unless it is applied from elsewhere", name)
	case isUsed:
		j.Report(configMissing, at, "an Ingress needs BackendConfig %s, which is not in the input; add it, unless it is applied from elsewhere", name)
	}
}

// elsewhere returns a BackendConfig of that name in another namespace, unless a Service there uses it.
func (j *job) elsewhere(name string) *manifest.Resource {
	for r := range j.Mesh.Lookup(unusedConfigs, "", name) {
		if j.Mesh.InInput(r) && !match.SameNamespace(r.Namespace(), j.gateway.Namespace).Possible() {
			return r
		}
	}
	return nil
}

var unusedConfigs = &mesh.Index{Kinds: []mesh.Kind{backendConfigKind}, Keys: func(m *mesh.Mesh, r *manifest.Resource) []string {
	for range m.Lookup(servicesByBackendConfig, r.Namespace(), r.Name()) {
		return nil
	}
	return []string{r.Name()}
}}

// doubtNamespace warns when only one of the Service and the config's BackendConfig names a namespace.
func (j *job) doubtNamespace(r *manifest.Resource) {
	if r.Name() == j.wanted && r.Namespace() != j.gateway.Namespace {
		j.Report(configMissing, fn.At(r, nil), "GKE finds this only if both it and Service %s are applied in %s; say so with -n",
			j.gateway.Name, cmp.Or(r.Namespace(), j.gateway.Namespace))
	}
}

func (j *job) auditBackendConfig(r *manifest.Resource) {
	spec := node.Get(r.Root(), "spec")
	if !j.isMeantForIAP(r.Name()) {
		return
	}
	if !enablesIAP(r) {
		j.Report(configDisabled, fn.At(r, cmp.Or(node.Get(spec, "iap", "enabled"), spec)),
			"%s relies on this BackendConfig for IAP, but it leaves IAP off; turn it on, or run EnableIAP with generate: true", j.gateway)
		return
	}
	if node.IsTrue(spec, "cdn", "enabled") {
		j.Report(cdnConflict, fn.At(r, node.Get(spec, "cdn", "enabled")), "GKE refuses Cloud CDN beside IAP; turn it off here")
	}
	j.auditSecret(r)
}
