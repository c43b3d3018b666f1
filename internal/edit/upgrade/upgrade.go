// Package upgrade finds what Istio's changes do to a mesh on the way from one minor to another, and the edits that remedy them.
package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Impact is what one change does at one place.
type Impact struct {
	Change *changes.Change
	// Severity is Error if auth or traffic is lost or the install fails, and Info for what holds for everyone or is out of sight.
	Severity fn.Severity
	// Undecided is true if only the cluster can tell whether the change applies.
	Undecided bool
	// Supposed is true for a default hub that is retired on the minor asked for, while the release does not state that minor.
	Supposed bool
	// Place is zero for a change of the whole mesh.
	Place fn.Place
	// Setting names the value or flag, if Place is one of an install.
	Setting string
	// Minors holds those of the upgrade on which it holds. It is empty for a retired location, which no minor causes.
	Minors istio.Set
	// Message has the fact, the remedy and the opt-outs.
	Message string
	// Edits are the remedy, if it needs no decision. Pins keep the old behavior where there are no Edits.
	Edits []Edit
	Pins  []Pin
	// EditsKeepOld is true if the Edits are pins outside the values, and so are not for one who takes the new behavior.
	EditsKeepOld bool
	// IfAccepted are the edits that follow from taking the new behavior.
	IfAccepted []Edit
}

// Staying is what keeps its version: some charts, and some revisions that are rendered or that istioctl installs.
type Staying struct {
	Charts    []*install.Chart
	Revisions []string
}

func (s Staying) holds(r *release) bool {
	switch {
	case r.helm != nil:
		return slices.Contains(s.Charts, r.helm)
	case r.operator != nil:
		return slices.Contains(s.Revisions, r.operator.Revision())
	}
	return r.install != nil && slices.Contains(s.Revisions, r.install.Revision)
}

// Find returns the impacts of an upgrade, in the order in which it meets them. With from equal to to,
// it gives only what is wrong on that minor. With both 0, for an unknown version, it gives only the retired locations.
func Find(m *mesh.Mesh, from, to istio.Minor, staying Staying) []*Impact {
	f := &finder{Mesh: m, from: from, to: to, span: istio.Range{First: from, Last: to}.Set(), releases: releasesOf(m, from)}
	f.releases = slices.DeleteFunc(f.releases, staying.holds)
	f.findRetiredLocations()
	if to == 0 {
		return f.impacts
	}
	locations := len(f.impacts)
	for _, change := range changes.All() {
		if change.Minor != 0 {
			f.judge(change, triggers[change.ID])
		}
	}
	f.findGatewayAPIVersions()
	if from < to {
		f.findRemovedSettings()
		f.findRemovedProfiles()
		f.findChangedDefaults()
		f.findKubernetesVersion()
	}
	slices.SortStableFunc(f.impacts[locations:], func(a, b *Impact) int { return cmp.Compare(a.Minors.First(), b.Minors.First()) })
	return f.impacts
}

// SeesInstall reports whether the mesh shows an install, without which some changes cannot be judged.
func SeesInstall(m *mesh.Mesh) bool {
	return len(m.Installs())+len(m.Configs())+len(m.Charts())+len(m.Operators()) > 0
}

type finder struct {
	*mesh.Mesh
	from, to istio.Minor
	span     istio.Set
	releases []*release
	impacts  []*Impact
}

// trial is the search for the impacts of one change.
type trial struct {
	*finder
	change *changes.Change
	// minors holds those of the upgrade that have the new behavior, and optOuts the settings that would keep the old one.
	minors  istio.Set
	optOuts []changes.OptOut
}

// triggers holds, by the change's ID, what finds the places that it affects.
// For a change of everyone's or the cluster's, the trigger only asks whether the mesh has the component.
var triggers = map[string]func(*trial){
	"gateway-renamed":          (*trial).renamedGateways,
	"gateway-concurrency":      (*trial).gatewayConcurrency,
	"managed-gateway-restarts": (*trial).managedGateways,
	"gateway-chart-replicas":   (*trial).gatewayReplicas,
	"base-chart-rbac":          (*trial).oldRBAC,
	"tcp-filter-order":         (*trial).tcpFilterOrder,
	"auto-sni":                 (*trial).missingSNI,
	"verify-certificate":       (*trial).missingCA,
	"external-name-alias":      (*trial).externalNames,
	"gateway-name-label":       (*trial).oldGatewayLabel,
	"wildcard-host-order":      (*trial).overlappingWildcards,
	"request-principal-split":  (*trial).principalPrefixes,
	"default-zipkin":           (*trial).defaultZipkin,
	"resource-scoping":         (*trial).undiscoveredResources,
	"passthrough-target-port":  (*trial).passthroughTargetPorts,
	"waypoint-attachment":      (*trial).unusedWaypoints,
	"header-match-names":       (*trial).headerMatchNames,
	"base-chart-crds":          (*trial).baseChartCRDs,
	"istiod-remote-chart":      (*trial).remoteChart,
	InClusterOperator:          (*trial).appliedOperators,
	"duplicate-host-order":     (*trial).duplicateHosts,
	"telemetry-cel":            (*trial).wasmAttributes,
	"defaults-prefix":          (*trial).defaultsPrefix,
	"istio-cni-value":          (*trial).oldCNIValue,
	"dns-obeys-exclusions":     (*trial).excludedDNS,
	"ambient-dns-capture":      (*trial).ifAmbient,
	"opencensus-removed":       func(t *trial) { t.tracer("opencensus", "openCensusAgent") },
	"ztunnel-release-name":     (*trial).ztunnelTakesReleaseName,
	"ztunnel-fixed-name":       (*trial).ztunnelLosesReleaseName,
	"lightstep-removed":        func(t *trial) { t.tracer("lightstep", "lightstep") },
	"native-sidecar-template":  (*trial).injectionTemplates,
	"inference-pool-v1":        (*trial).alphaInferencePools,
	"ztunnel-passthrough":      (*trial).ambientPassthrough,
	"backend-tls-policy-v1":    (*trial).alphaBackendTLSPolicies,
	"stats-compression":        (*trial).statsCompression,
	"ztunnel-dry-run":          (*trial).dryRunPolicies,
	"debug-endpoint-auth":      (*trial).debugClients,
	"circuit-breaker-gauges":   (*trial).remainingGauges,
	"iptables-repair":          (*trial).ifAmbient,
	"cni-config-mode":          (*trial).ifCNI,
	"cni-excluded-namespaces":  (*trial).excludedAmbient,
	"untaint-flag":             (*trial).untaintFlag,
	"service-namespace-order":  (*trial).routesToDuplicateHosts,
	"strict-gateway-merging":   (*trial).foreignGateways,
	"ztunnel-reconnect-size":   (*trial).ifAmbient,
	"gateway-allow-filter":     (*trial).rbacAnchors,
	"unready-entry-endpoints":  (*trial).unreadyEntries,
}

// judge runs a change's trigger if the upgrade brings the change.
func (f *finder) judge(change *changes.Change, trigger func(*trial)) {
	t := &trial{finder: f, change: change}
	began := cmp.Or(change.Began, change.Minor)
	if f.to < began || change.Scope == changes.Nobody || f.from == f.to && !change.Lasts.Meets(f.span) {
		return
	}
	if len(change.OptOuts) > 0 {
		t.applyOptOuts()
	} else if f.from < change.Minor {
		t.minors = istio.From(began) & f.span &^ istio.UpTo(f.from)
	} else {
		t.minors = change.Lasts & f.span
	}
	switch {
	case t.minors == 0:
	case trigger != nil:
		trigger(t)
	case change.Scope != changes.Some:
		t.reportWhole()
	}
}

// on starts a trial of a change that has no minor of its own.
func (f *finder) on(id string, minors istio.Set) *trial {
	return &trial{finder: f, change: changes.Lookup(id), minors: minors}
}

// report takes the fact, to which it adds when it holds and what to do.
func (t *trial) report(severity fn.Severity, at fn.Place, format string, args ...any) *Impact {
	since := t.minors.First()
	when := "from Istio " + since.String()
	switch {
	case since == t.from || t.minors != istio.From(since)&t.span:
		when = "on Istio " + t.minors.String()
	case len(t.change.OptOuts) > 0 && since > t.change.Minor:
		when += ", where the opt-out ends"
	}
	return t.add(severity, at, when+", "+fmt.Sprintf(format, args...), t.change.Remedy)
}

// add takes the clauses of the message, and adds the opt-outs.
func (t *trial) add(severity fn.Severity, at fn.Place, clauses ...string) *Impact {
	impact := &Impact{Change: t.change, Severity: severity, Place: at, Minors: t.minors}
	for _, o := range t.optOuts {
		if !t.change.Hardens && o.Minors().Has(t.to) {
			impact.Pins = append(impact.Pins, pinOf(o))
		}
	}
	if len(t.optOuts) > 0 {
		clauses = append(clauses, "to keep the old behavior, set "+SpellOut(t.optOuts))
	}
	impact.Message = strings.Join(slices.DeleteFunc(clauses, func(clause string) bool { return clause == "" }), "; ")
	t.impacts = append(t.impacts, impact)
	return impact
}

// reportSetting is report for a value or a flag of an install.
func (t *trial) reportSetting(severity fn.Severity, s values.Setting, name, format string, args ...any) *Impact {
	impact := t.report(severity, fn.AtSetting(s), format, args...)
	impact.Setting = name
	return impact
}

// reportUndecided is for a place that the change affects unless something outside the input prevents that.
func (t *trial) reportUndecided(at fn.Place, format string, args ...any) {
	t.report(fn.Warning, at, format, args...).Undecided = true
}

func (t *trial) reportWhole() {
	t.report(fn.Info, fn.Place{}, "%s", t.change.Harm).Undecided = t.change.Scope == changes.Cluster
}
