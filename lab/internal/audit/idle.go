package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// effects holds what the whole configs show. A resource that has left its mark in one needs no trial, which keeps the cost linear.
type effects struct {
	digests   map[*proxyconfig.Proxy][4]proxyconfig.Digest
	listens   map[*proxyconfig.Proxy]bool
	marks     map[proxyconfig.Mark]bool
	gateways  map[string]bool
	effective map[*proxyconfig.Patch]bool
	logged    map[string]bool
}

func newEffects() effects {
	return effects{
		digests: map[*proxyconfig.Proxy][4]proxyconfig.Digest{}, listens: map[*proxyconfig.Proxy]bool{}, marks: map[proxyconfig.Mark]bool{},
		gateways: map[string]bool{}, effective: map[*proxyconfig.Patch]bool{}, logged: map[string]bool{},
	}
}

// needless returns the items that can go together with those in out. It halves them, the later half first,
// so that of two equal ones only the later is named.
func needless[T any](items, out []T, sameWithout func([]T) (bool, error)) ([]T, error) {
	if len(items) == 0 {
		return nil, nil
	}
	same, err := sameWithout(slices.Concat(out, items))
	if same && err == nil {
		return items, nil
	}
	if len(items) == 1 || err != nil {
		return nil, err
	}
	half := len(items) / 2
	later, err := needless(items[half:], out, sameWithout)
	if err != nil {
		return nil, err
	}
	earlier, err := needless(items[:half], slices.Concat(out, later), sameWithout)
	return slices.Concat(earlier, later), err
}

func (a *audit) noteEffects(ctx context.Context, p *proxyconfig.Proxy, config *proxyconfig.Config) error {
	a.digests[p], a.listens[p] = config.Digest(), len(config.Listeners) > 0
	config.AddMarks(a.marks)
	for _, name := range p.Gateways {
		a.gateways[name] = true
	}
	open := slices.DeleteFunc(slices.Clone(p.Patches), func(patch *proxyconfig.Patch) bool { return a.effective[patch] })
	idle, err := needless(open, nil, func(without []*proxyconfig.Patch) (bool, error) {
		other, err := a.d.Generate(p, without...)
		if err != nil {
			return false, err
		}
		return len(proxyconfig.Changes(p.Name, other, config)) == 0, ctx.Err()
	})
	for _, patch := range open {
		a.effective[patch] = !slices.Contains(idle, patch)
	}
	return err
}

var (
	// guards are the kinds whose silence leaves a workload open.
	guards = []mesh.Kind{mesh.AuthorizationPolicy, mesh.RequestAuthentication, mesh.WasmPlugin, mesh.TrafficExtension}
	// attached are the kinds that pick their workloads.
	attached = append([]mesh.Kind{mesh.PeerAuthentication, mesh.Telemetry, mesh.Sidecar}, guards...)
	routing  = []mesh.Kind{
		mesh.IstioGateway, mesh.VirtualService, mesh.DestinationRule, mesh.HTTPRoute, mesh.GRPCRoute,
		{Group: gateway.APIGroup, Name: "TCPRoute"}, {Group: gateway.APIGroup, Name: "TLSRoute"},
	}
)

func (a *audit) findIdle(ctx context.Context) error {
	for _, patch := range a.d.Patches {
		if !a.effective[patch] {
			a.reportPatch(patch)
		}
	}
	var routes, out []*manifest.Resource
	for _, r := range slices.Backward(a.d.Sources) {
		switch kind := mesh.KindOf(r); {
		case !a.mesh.InInput(r) || a.leftMark(r):
		case slices.Contains(routing, kind) && !a.isForAnotherController(r):
			routes = append(routes, r)
		case slices.Contains(attached, kind) && !a.mayBeForZtunnel(r):
			same, err := a.sameWithout(ctx, a.withinReach(r), append(slices.Clip(out), r))
			if err != nil {
				return err
			}
			if same {
				out = append(out, r)
			}
		}
	}
	slices.Reverse(routes)
	slices.Reverse(out)
	idle, err := needless(routes, nil, func(without []*manifest.Resource) (bool, error) { return a.sameWithout(ctx, a.proxies, without) })
	for _, r := range out {
		a.reportAttached(r)
	}
	for _, r := range idle {
		a.reportRouting(r)
	}
	return err
}

// isForAnotherController is true of a route whose parents are all Gateways of a class that istiod does not serve.
func (a *audit) isForAnotherController(r *manifest.Resource) bool {
	if r.Identity().Group() != gateway.APIGroup {
		return false
	}
	isForeign := func(p route.Parent) bool {
		found := p.In(a.mesh)
		return p.Kind == mesh.KubernetesGateway && len(found) > 0 && !a.mesh.IsIstios(found[0])
	}
	parents := route.Read(r).Parents
	return len(parents) > 0 && !slices.ContainsFunc(parents, not(isForeign))
}

func (a *audit) leftMark(r *manifest.Resource) bool {
	if mesh.KindOf(r) == mesh.IstioGateway {
		return a.gateways[proxyconfig.NamespaceOf(r)+"/"+r.Name()]
	}
	return slices.ContainsFunc(proxyconfig.MarksOf(r), func(mark proxyconfig.Mark) bool { return a.marks[mark] })
}

func (a *audit) sameWithout(ctx context.Context, proxies []*proxyconfig.Proxy, sources []*manifest.Resource) (bool, error) {
	without := a.d.Without(sources...)
	for _, p := range proxies {
		config, err := without.Generate(p)
		if err != nil || config.Digest() != a.digests[p] {
			return false, err
		}
	}
	return true, ctx.Err()
}

// mayBeForZtunnel is true of a policy for ambient pods. The lab does not make ztunnel's config.
func (a *audit) mayBeForZtunnel(r *manifest.Resource) bool {
	if kind := mesh.KindOf(r); kind != mesh.AuthorizationPolicy && kind != mesh.PeerAuthentication {
		return false
	}
	attachment := policy.AttachmentOf(a.mesh, r)
	return len(attachment.Targets) == 0 && slices.ContainsFunc(attachment.Picked(), func(w *mesh.Workload) bool {
		return w.Proxy == workload.NoProxy && w.Ambient.Possible()
	})
}

// withinReach returns the proxies that a resource's namespace does not rule out, with those that it picks first.
func (a *audit) withinReach(r *manifest.Resource) []*proxyconfig.Proxy {
	picked, namespace := a.picked(r), proxyconfig.NamespaceOf(r)
	return append(picked, slices.DeleteFunc(slices.Clone(a.proxies), func(p *proxyconfig.Proxy) bool {
		near := strings.HasPrefix(p.Name, namespace+"/") || p.Kind == workload.Waypoint || a.mesh.IsRoot(namespace).Possible()
		return !near || slices.Contains(picked, p)
	})...)
}

func (a *audit) picked(r *manifest.Resource) []*proxyconfig.Proxy {
	workloads := policy.AttachmentOf(a.mesh, r).Picked()
	return slices.DeleteFunc(slices.Clone(a.proxies), func(p *proxyconfig.Proxy) bool { return !slices.Contains(workloads, p.Workload) })
}

// isShown is true of a proxy whose config rests on the input, and holds something to work on.
func (a *audit) isShown(p *proxyconfig.Proxy) bool { return !p.Assumed() && a.listens[p] }

func (a *audit) reportPatch(patch *proxyconfig.Patch) {
	reached := slices.DeleteFunc(slices.Clone(a.proxies), func(p *proxyconfig.Proxy) bool { return !slices.Contains(p.Patches, patch) })
	switch {
	case patch.ApplyTo == "BOOTSTRAP", patch.ForVersion && len(reached) == 0:
		// The lab makes no bootstrap config, and a patch for another version is meant to wait.
	case len(reached) == 0:
		a.reportUnpicked(finding.PatchChangesNothing, patch.Place, "this "+patch.ApplyTo+" patch")
	case !slices.ContainsFunc(reached, func(p *proxyconfig.Proxy) bool { return a.listens[p] }) || a.mesh.IsPartial():
		a.reportAbsence(finding.Unless(true, finding.PatchChangesNothing), patch.Place, nil,
			"this %s %s patch changes nothing, as %s has no listener", patch.ApplyTo, patch.Operation, names(reached))
	default:
		// A patch without a selector also reaches the pods that the input lacks, and a controller's routes.
		selects := len(policy.AttachmentOf(a.mesh, patch.Resource).Selector)+len(policy.AttachmentOf(a.mesh, patch.Resource).Targets) > 0
		doubt := !slices.ContainsFunc(reached, a.isShown) || a.mesh.RoutesAreGenerated() || !selects && !a.isWhole(patch.Resource.Namespace())
		a.report(finding.Unless(doubt, finding.PatchChangesNothing), patch.Place,
			"this %s %s patch changes nothing in the config of %s", patch.ApplyTo, patch.Operation, names(reached))
	}
}

// reportUnpicked is for what reaches no proxy. That is no error, since a namespace may get its pods later, or from elsewhere.
func (a *audit) reportUnpicked(rule *fn.Rule, at fn.Place, what string) {
	attachment, namespace := policy.AttachmentOf(a.mesh, at.Resource), at.Resource.Namespace()
	// Pods of its own namespace, or with some of its labels, show that the selector was meant for what the input holds.
	isNear := slices.ContainsFunc(a.proxies, func(p *proxyconfig.Proxy) bool {
		if !a.mesh.IsRoot(namespace).Possible() {
			return !p.Assumed() && p.Workload.Namespace == namespace
		}
		return slices.ContainsFunc(slices.Collect(maps.Keys(attachment.Selector)), func(key string) bool {
			return !p.Assumed() && p.Workload.Labels[key] == attachment.Selector[key]
		})
	})
	const message = "%s reaches no proxy; check its namespace, and its selector or targetRefs"
	switch rule = finding.Unless(true, rule); {
	case len(attachment.Selector)+len(attachment.Targets) == 0:
		// It is a default for the namespace, and waits for pods.
	case isNear && namespace != "" && !a.mesh.IsPartial() && !a.mesh.PodsAreGenerated(namespace):
		a.report(rule, at, message, what)
	default:
		a.reportAbsence(rule, at, nil, message, what)
	}
}

func (a *audit) reportAttached(r *manifest.Resource) {
	attachment, at := policy.AttachmentOf(a.mesh, r), fn.At(r, nil)
	picked := a.picked(r)
	for _, target := range attachment.Targets {
		for _, g := range a.mesh.GatewaysNamed(target.Namespace, target.Name) {
			picked = append(picked, slices.DeleteFunc(slices.Clone(a.proxies), func(p *proxyconfig.Proxy) bool {
				return target.Kind != mesh.KubernetesGateway || !p.Workload.Labels.Includes(g.Selector) || slices.Contains(picked, p)
			})...)
		}
	}
	// The lab puts a resource that names no namespace in "default", and its deployer may put it beside the pods.
	shown := slices.DeleteFunc(slices.Clone(picked), func(p *proxyconfig.Proxy) bool {
		return !a.isShown(p) || (r.Namespace() == "") != (p.Workload.Namespace == "")
	})
	isGuard, selects := slices.Contains(guards, mesh.KindOf(r)), len(attachment.Selector)+len(attachment.Targets) > 0
	// A gateway whose servers are out of sight, or were rejected, may be the one that it is for.
	waits := slices.ContainsFunc(picked, func(p *proxyconfig.Proxy) bool { return !a.listens[p] })
	switch {
	case len(picked) == 0:
		a.reportUnpicked(finding.ResourceChangesNothing, at, "it")
	case len(shown) == 0 || waits || !isGuard && len(a.mesh.Configs()) == 0 || !selects && !a.isWhole(r.Namespace()):
		// A default for a namespace or the mesh may be meant for pods that the input lacks.
		a.reportAbsence(finding.Unless(true, finding.ResourceChangesNothing), at, nil, "it changes nothing in the config of %s", names(picked))
	default:
		doubt := !isGuard || !selects || a.mesh.IsPartial()
		a.report(finding.Unless(doubt, finding.ResourceChangesNothing), at, "it changes nothing in the config of %s", names(shown))
	}
}

func (a *audit) reportRouting(r *manifest.Resource) {
	rule, at := finding.Unless(true, finding.ResourceChangesNothing), fn.At(r, nil)
	const message = "no proxy's config has anything of it; check its hosts, its gateways or parents, and exportTo"
	isServed := func(p route.Parent) bool {
		return p.Kind == mesh.IstioGateway && a.gateways[cmp.Or(p.Namespace, proxyconfig.NamespaceOf(r))+"/"+p.Name]
	}
	switch {
	case mesh.KindOf(r) == mesh.VirtualService && !slices.ContainsFunc(route.Read(r).Parents, not(isServed)):
		a.report(rule, at, message)
	case a.mesh.RoutesAreGenerated() || len(a.proxies) == 0:
		a.unknown = append(a.unknown, r.String())
	default:
		a.reportAbsence(rule, at, namespacesIn(node.JSON(node.Get(r.Root(), "spec"))), message)
	}
}

func names(proxies []*proxyconfig.Proxy) string {
	return finding.Some(lists.Map(proxies, func(p *proxyconfig.Proxy) string { return p.Name }))
}
