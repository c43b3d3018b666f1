package judge

import (
	"context"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Inspect reports each proxy's filter chains, what each patch changes, and whether Envoy accepts the result.
func (j *Judge) Inspect(ctx context.Context, input Input) error {
	d, err := j.open(input)
	if err != nil {
		return err
	}
	defer d.Close()
	proxies, err := j.chooseProxies(d)
	if err != nil {
		return err
	}
	entries := j.listPatches(d, proxies)
	for _, p := range proxies {
		if err := j.inspectProxy(ctx, d, p, entries); err != nil {
			return err
		}
	}
	// A patch that does nothing to the chosen proxies may be meant for another.
	for _, p := range d.Proxies {
		idle := slices.DeleteFunc(slices.Clone(p.Patches), func(patch *proxyconfig.Patch) bool {
			return entries[patch] == nil || len(entries[patch].Changes) > 0
		})
		if len(idle) > 0 && !slices.Contains(proxies, p) {
			if err := traceChanges(ctx, d, p, idle, entries); err != nil {
				return err
			}
		}
	}
	for _, patch := range d.Patches {
		switch entry := entries[patch]; {
		case entry == nil || len(entry.Changes) > 0:
		case len(entry.Reaches) == 0:
			j.report(finding.PatchChangesNothing, patch.Place,
				"this %s patch reaches no proxy of the input (%s); check the EnvoyFilter's namespace, workloadSelector or targetRefs, and the patch's proxy match",
				patch.ApplyTo, some(proxyNames(d.Proxies)))
		default:
			j.report(finding.PatchChangesNothing, patch.Place,
				"this %s %s patch changes nothing in the config of %s", patch.ApplyTo, patch.Operation, some(entry.Reaches))
		}
	}
	return nil
}

// chooseProxies takes those that the user named, or else all but the sidecars that no patch reaches.
func (j *Judge) chooseProxies(d *proxyconfig.Deployment) ([]*proxyconfig.Proxy, error) {
	if len(d.Proxies) == 0 {
		return nil, errNoProxy
	}
	var chosen []*proxyconfig.Proxy
	for _, name := range j.Workloads {
		p, err := findProxy(d, name)
		if err != nil {
			return nil, err
		}
		chosen = lists.AppendNew(chosen, p)
	}
	if chosen != nil {
		return chosen, nil
	}
	var skipped []string
	for _, p := range d.Proxies {
		if p.Kind == workload.Sidecar && len(p.Patches) == 0 && len(d.Proxies) > 1 {
			skipped = append(skipped, p.Name)
		} else {
			chosen = append(chosen, p)
		}
	}
	if skipped != nil {
		j.standIn("No patch reaches these sidecars, so they were not inspected: " + some(skipped) + ".")
	}
	return chosen, nil
}

// listPatches adds each patch to the report. With named workloads, it adds only those that reach one of them.
func (j *Judge) listPatches(d *proxyconfig.Deployment, chosen []*proxyconfig.Proxy) map[*proxyconfig.Patch]*labreport.Patch {
	entries := map[*proxyconfig.Patch]*labreport.Patch{}
	for _, patch := range d.Patches {
		reached := slices.DeleteFunc(slices.Clone(d.Proxies), func(p *proxyconfig.Proxy) bool { return !slices.Contains(p.Patches, patch) })
		if j.Workloads != nil && !slices.ContainsFunc(chosen, func(p *proxyconfig.Proxy) bool { return slices.Contains(reached, p) }) {
			continue
		}
		entries[patch] = &labreport.Patch{
			EnvoyFilter: patch.EnvoyFilter, Index: patch.Index, ApplyTo: patch.ApplyTo, Operation: patch.Operation,
			File: patch.Origin().Path, Line: patch.Origin().Line, Reaches: proxyNames(reached), Changes: []labreport.Change{},
		}
		j.Report.Patches = append(j.Report.Patches, entries[patch])
	}
	return entries
}

func (j *Judge) inspectProxy(ctx context.Context, d *proxyconfig.Deployment, p *proxyconfig.Proxy, entries map[*proxyconfig.Patch]*labreport.Patch) error {
	config, err := d.Generate(p)
	if err != nil {
		return err
	}
	entry, err := j.describe(p, config)
	if err != nil {
		return err
	}
	if err := traceChanges(ctx, d, p, p.Patches, entries); err != nil || j.Envoy == nil {
		return err
	}
	s, rejections, err := j.load(ctx, d, p, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	j.reportNotRun(s, nil)
	entry.Loaded = rejections == nil
	for _, r := range rejections {
		entry.Rejections = append(entry.Rejections, r.Reason)
		if r.Patch != nil {
			entries[r.Patch].Rejection = r.Reason
		}
	}
	return nil
}

// traceChanges generates a proxy's config without each patch, the last one first.
// One that changes nothing stays out, so that of two equal patches only one is blamed.
func traceChanges(
	ctx context.Context, d *proxyconfig.Deployment, p *proxyconfig.Proxy, patches []*proxyconfig.Patch, entries map[*proxyconfig.Patch]*labreport.Patch,
) error {
	whole, err := d.Generate(p)
	if err != nil {
		return err
	}
	// By the kind of resource, so that an idle cluster patch does not have every later trial generate the clusters again.
	idle := map[bool][]*proxyconfig.Patch{}
	for _, patch := range slices.Backward(patches) {
		if err := ctx.Err(); err != nil {
			return err
		}
		kind := patch.ApplyTo == "CLUSTER"
		without, err := d.Generate(p, append(slices.Clone(idle[kind]), patch)...)
		if err != nil {
			return err
		}
		changes := proxyconfig.Changes(p.Name, without, whole)
		if len(changes) == 0 {
			idle[kind] = append(idle[kind], patch)
		}
		for _, change := range changes {
			entries[patch].Changes = append(entries[patch].Changes, change.Change)
		}
	}
	return nil
}
