package audit

import (
	"context"
	"errors"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

// Trial is what a run on Envoy depends on.
type Trial struct {
	config  [4]proxyconfig.Digest
	isWhole bool
}

// served holds what earlier proxies have shown.
type served struct {
	seen   map[proxyconfig.Digest]bool
	faults map[string]bool
	// sightings counts every sign of a fault, new or not.
	sightings int
	byMark    map[proxyconfig.Mark]*manifest.Resource
}

func newServed(d *proxyconfig.Deployment) served {
	s := served{seen: map[proxyconfig.Digest]bool{}, faults: map[string]bool{}, byMark: map[proxyconfig.Mark]*manifest.Resource{}}
	for _, r := range d.Sources {
		for _, mark := range proxyconfig.MarksOf(r) {
			s.byMark[mark] = r
		}
	}
	return s
}

// isKnown notes a fault, and reports whether another proxy or request has shown it. Tracing one is costly.
func (a *audit) isKnown(parts ...string) bool {
	key := strings.Join(parts, "\n")
	known := a.faults[key]
	a.sightings++
	a.faults[key] = true
	return known
}

// serve has Envoy load a proxy's config, and sends it requests.
func (a *audit) serve(ctx context.Context, p *proxyconfig.Proxy, whole *proxyconfig.Config) error {
	setup := a.Setup
	setup.Proxy, setup.Config, setup.WithoutFaults = p, whole, true
	if p.Kind == workload.Sidecar {
		if setup.Config = a.newPart(whole); setup.Config == nil {
			return nil
		}
	}
	onCluster := a.withoutAssumed(whole)
	if err := a.checkDestinations(p, setup.Config, onCluster); err != nil {
		return err
	}
	if err := a.checkCalls(p, setup.Config, onCluster); err != nil || a.Envoy == nil {
		return err
	}
	setup.Config = withSomeRoute(setup.Config)
	trial, before := Trial{setup.Config.Digest(), a.mesh.IsWhole()}, a.sightings
	if a.Sound[trial] {
		return nil
	}
	s, err := session.Start(ctx, setup)
	if err == nil {
		defer s.Close()
		err = a.judgeSession(ctx, s, whole)
		a.Sound[trial] = err == nil && a.sightings == before
	}
	if errors.As(err, new(session.RefusedError)) || errors.As(err, new(*sandbox.UnsafeError)) {
		a.report(finding.FilterNotRun, fn.Place{}, "the proxy was not run to the end: %v", err)
		return nil
	}
	return err
}

// withoutAssumed takes out the clusters of the Services that the lab made up, where the input shows that there are none.
func (a *audit) withoutAssumed(config *proxyconfig.Config) *proxyconfig.Config {
	shown := *config
	shown.Clusters = slices.DeleteFunc(slices.Clone(config.Clusters), func(c *cluster.Cluster) bool { return a.isMadeUp(c.GetName()) })
	return &shown
}

func (a *audit) isMadeUp(cluster string) bool {
	host := hostOf(cluster)
	return slices.Contains(a.d.AssumedHosts, host) && a.areWhole(namespacesIn(host))
}

func (a *audit) judgeSession(ctx context.Context, s *session.Session, whole *proxyconfig.Config) error {
	for _, filter := range s.Plan.NotRun {
		if !a.isKnown("not run", filter.Name) {
			a.report(finding.FilterNotRun, a.placeOfFilter(s.Proxy, filter.Name), "Envoy ran without the filter %s, because %s", filter.Name, filter.Reason)
		}
	}
	if s.Rejection == "" {
		return a.sendRequests(ctx, s)
	}
	if a.isKnown("rejection", s.Rejection) {
		return nil
	}
	// The trials load whole configs, of which Envoy may name another part first.
	reasonFor := s.Rejecter(ctx)
	reason, err := reasonFor(whole)
	if err != nil || reason != s.Rejection && a.isKnown("rejection", reason) {
		return err
	}
	rejections, err := (&blame.Search{Deployment: a.d, Proxy: s.Proxy}).Rejections(reason, reasonFor)
	for _, r := range rejections {
		sentence := r.Sentence(a.Envoy.Version, s.Proxy.Name)
		switch {
		case lacksModule(r.Reason):
			a.report(finding.FilterNotRun, r.Place, "the script needs a module that the lab's Envoy lacks: %s", r.Reason)
		case clashesWithAssumed(a.d, r.Reason):
			a.unknown = append(a.unknown, r.String())
		default:
			a.report(finding.ConfigRejected, r.Place, "%s", sentence)
		}
	}
	return err
}

func lacksModule(message string) bool {
	return strings.Contains(message, "module '") && strings.Contains(message, "' not found")
}

// clashesWithAssumed is true where a patch adds the cluster of a Service that only the lab has made.
func clashesWithAssumed(d *proxyconfig.Deployment, reason string) bool {
	return strings.Contains(reason, "duplicate cluster") &&
		slices.ContainsFunc(d.AssumedHosts, func(host string) bool { return strings.Contains(reason, "|"+host) })
}

// placeOfFilter finds the patch or the extension that gives a filter its name.
func (a *audit) placeOfFilter(p *proxyconfig.Proxy, name string) fn.Place {
	for _, patch := range p.Patches {
		if patch.ValueName == name {
			return patch.Place
		}
	}
	for _, r := range a.d.Sources {
		own := "/" + proxyconfig.NamespaceOf(r) + "." + r.Name()
		if r.Identity().Group() == mesh.WasmPlugin.Group && (strings.HasSuffix(name, own) || strings.Contains(name, own+"~")) {
			return fn.At(r, nil)
		}
	}
	return fn.Place{}
}
