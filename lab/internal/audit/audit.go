// Package audit is the lab's part of check: what Istio's own code and Envoy say of one cluster, with no rule and no written test.
package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/generator"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

// Options says how to run the proxies.
type Options struct {
	// Setup holds what all sessions share. Without an Envoy, nothing is loaded or sent.
	session.Setup
	// Sound holds the configs on which Envoy has shown nothing. The overlays and clusters of a tree share many, so give each Run the same.
	Sound map[Trial]bool
	// Progress is told how many proxies are done.
	Progress func(count int)
}

type audit struct {
	Options
	mesh *mesh.Mesh
	d    *proxyconfig.Deployment
	// proxies has the gateways first, since most resources show there.
	proxies []*proxyconfig.Proxy

	findings fn.Findings
	// unknown names the resources whose fault may only be that the input lacks something.
	unknown []string

	effects
	served
}

// Run returns the faults that known does not hold already.
func Run(ctx context.Context, m *mesh.Mesh, known fn.Findings, options Options) (fn.Findings, error) {
	if !slices.ContainsFunc(m.Installs(), declaredIn(m)) && !slices.ContainsFunc(m.List(generator.Kinds()...), m.InInput) {
		return nil, nil
	}
	d, err := generator.Start(m, "")
	if err != nil {
		return fn.Findings{finding.New(finding.NotFinished, fn.Place{}, "%v", err)}, ctx.Err()
	}
	defer d.Close()
	a := &audit{Options: options, mesh: m, d: d, proxies: slices.Clone(d.Proxies), effects: newEffects(), served: newServed(d)}
	a.Deployment = d
	isSidecar := func(p *proxyconfig.Proxy) bool { return p.Kind == workload.Sidecar }
	a.proxies = append(slices.DeleteFunc(a.proxies, isSidecar), slices.DeleteFunc(slices.Clone(d.Proxies), not(isSidecar))...)

	// One proxy on which Istio or Envoy gives up must not cost the findings on the others.
	goOn := func(err error) bool {
		if err != nil && ctx.Err() == nil {
			a.report(finding.NotFinished, fn.Place{}, "%v", err)
		}
		return err == nil
	}
	a.addVerdicts(known)
	isComplete := goOn(a.addLogged(nil))
	for i, p := range a.proxies {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		goOn(a.judgeProxy(ctx, p))
		_, isGenerated := a.digests[p]
		isComplete = isComplete && isGenerated
		a.Progress(i + 1)
	}
	if isComplete {
		goOn(a.findIdle(ctx))
	}
	return append(withoutRepeats(known, a.findings), a.assumptions()...), ctx.Err()
}

func not[T any](holds func(T) bool) func(T) bool { return func(item T) bool { return !holds(item) } }

func (a *audit) judgeProxy(ctx context.Context, p *proxyconfig.Proxy) error {
	a.d.Logged() // earlier trials have logged too
	config, err := a.d.Generate(p)
	if err != nil {
		return err
	}
	if err := a.addLogged(p); err != nil {
		return err
	}
	if err := a.noteEffects(ctx, p, config); err != nil {
		return err
	}
	return a.serve(ctx, p, config)
}

// report adds a finding about the input. One about its context is left to the part that holds the resource.
func (a *audit) report(rule *fn.Rule, at fn.Place, format string, args ...any) {
	if at.Resource != nil && !a.mesh.InInput(at.Resource) && !a.isInstall(at.Resource) {
		return
	}
	isPatch := at.Resource != nil && mesh.KindOf(at.Resource) == mesh.EnvoyFilter
	// Which resources are valid, and what a patch finds to work on, changes from one minor to the next.
	byMinor := isPatch || rule == finding.ResourceRejected
	f := finding.New(finding.Unless(byMinor && a.d.Distant || slices.Contains(a.d.Unfilled, at.Resource), rule), at, format, args...)
	if a.d.OtherMinor != "" {
		f.Message += fmt.Sprintf(" (seen on Istio %s, and may not hold on your %s)", generator.Minor, a.d.OtherMinor)
	}
	f.Topic = topicOf(at.Resource)
	a.findings = append(a.findings, f)
}

// reportAbsence is report for a fault that something outside the input could mend, in the resource's namespace or in one of the others.
func (a *audit) reportAbsence(rule *fn.Rule, at fn.Place, others []string, format string, args ...any) {
	switch {
	case at.Resource == nil:
	case a.areWhole(append(others, at.Resource.Namespace())):
		a.report(rule, at, format, args...)
	case a.mesh.InInput(at.Resource):
		a.unknown = append(a.unknown, at.Resource.String())
	}
}

// isWhole reports whether what the input lacks in a namespace is missing on the cluster too.
func (a *audit) isWhole(namespace string) bool {
	return namespace != "" && a.mesh.IsWhole() && len(a.mesh.Installs()) > 0 && !a.mesh.PodsAreGenerated(namespace)
}

func (a *audit) areWhole(namespaces []string) bool {
	return !slices.ContainsFunc(namespaces, not(a.isWhole))
}

func (a *audit) assumptions() fn.Findings {
	lines := slices.Clone(a.d.StandIns)
	if names := slices.Compact(slices.Sorted(slices.Values(a.unknown))); len(names) > 0 {
		lines = append(lines, "These need something that the input does not show, and were not judged: "+finding.Some(names)+".")
	}
	if len(lines) == 0 {
		return nil
	}
	return fn.Findings{finding.New(finding.Assumed, fn.Place{}, "%s", strings.Join(lines, "\n"))}
}

func topicOf(r *manifest.Resource) fn.Topic {
	switch {
	case r == nil:
		return ""
	case mesh.KindOf(r) == mesh.EnvoyFilter || r.Identity().Group() == mesh.WasmPlugin.Group:
		return fn.EnvoyFilters
	case r.Identity().Group() == mesh.AuthorizationPolicy.Group:
		return fn.Policy
	case slices.Contains(generator.Kinds(), mesh.KindOf(r)) || mesh.KindOf(r) == mesh.ServiceKind:
		return fn.Routing
	}
	return fn.Install
}
