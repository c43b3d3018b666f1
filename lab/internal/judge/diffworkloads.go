package judge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/edits"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// followRenames gives a proxy of the first input the name of the second's that has the same namespace and labels.
func (d *clusterDiff) followRenames() {
	old, now := d.before.proxies, d.after.proxies
	names := slices.Sorted(maps.Keys(now))
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if now[name] != nil {
			continue
		}
		was := old[name].Workload
		i := slices.IndexFunc(names, func(other string) bool {
			is := now[other].Workload
			return old[other] == nil && is.Namespace == was.Namespace && is.Proxy == was.Proxy && maps.Equal(is.Labels, was.Labels)
		})
		if i >= 0 {
			old[names[i]] = old[name]
			delete(old, name)
		}
	}
}

// reportSidecarSwitch is true of pods that run with a sidecar on one side and without on the other. The lab has no answer for those without.
func (d *clusterDiff) reportSidecarSwitch(name string) bool {
	w, what := d.after.Unproxied[name], "loses its sidecar, which no longer checks who gets in"
	if w == nil && d.before.Unproxied[name] != nil {
		w, what = d.after.proxies[name].Workload, "gets a sidecar, and the lab has no answers from before that"
	}
	if w == nil || w.Resource == nil {
		return false
	}
	cause := &edits.Edit{Place: fn.At(w.Resource, nil)}
	for _, change := range d.changes {
		r := change.Resource()
		if r == w.Resource || r.Kind() == "Namespace" && r.Name() == w.Namespace {
			cause = cmp.Or(change.OfInjection(), cause)
		}
	}
	d.NotReached(finding.ChangeNotReached, d.name, cause, "%s %s", name, what)
	return true
}

// skipsWaypoint is true of a request that only one side sends through the waypoint. On the other it is not refused: it goes to the pods.
func (d *clusterDiff) skipsWaypoint(name string, t *probe.Trial) bool {
	p := cmp.Or(d.after.proxies[name], d.before.proxies[name])
	if p.Kind != workload.Waypoint || t.Before.Status != 0 && t.After.Status != 0 {
		return false
	}
	return slices.ContainsFunc(d.changes, func(change *edits.Change) bool {
		r := change.Resource()
		host := "//" + r.Name() + "." + proxyconfig.NamespaceOf(r) + ".svc."
		if r.Kind() == "Namespace" {
			host = "." + r.Name() + ".svc."
		}
		return change.OfCapture() != nil && strings.Contains(t.Case.Request.URL, host)
	})
}

// reportWorkload is for what is in no proxy's config: which traffic gets to a proxy, who a caller is, and what ztunnel enforces.
func (d *clusterDiff) reportWorkload(change *edits.Change) {
	if edit := change.OfCapture(); edit != nil {
		d.NotReached(finding.ChangeNotReached, d.name, edit, "this changes which traffic passes a sidecar, a waypoint or ztunnel, "+
			"and so their policies; the lab sends requests only to the proxy")
	}
	if change.Before == nil || change.After == nil {
		return
	}
	namespace := proxyconfig.NamespaceOf(change.After)
	name := namespace + "/" + change.After.Name()
	was, is := d.before.Unproxied[name], d.after.Unproxied[name]
	isAmbient := was != nil && is != nil && is.Resource == change.After && is.Ambient == match.Yes
	m := d.after.input.Mesh(mesh.Given{})
	for _, r := range d.after.Sources {
		if kind := mesh.KindOf(r); kind != mesh.AuthorizationPolicy && kind != mesh.PeerAuthentication {
			continue
		}
		if edit := change.OfAccount(); edit != nil && namesAccount(r, change.Before) != namesAccount(r, change.After) {
			d.NotReached(finding.ChangeNotReached, d.name, edit, "%s calls others under another identity, and %s names only one of the two", name, r)
		}
		if !isAmbient || !slices.Contains([]string{namespace, d.after.RootNamespace}, proxyconfig.NamespaceOf(r)) {
			continue
		}
		if selector := policy.AttachmentOf(m, r).Selector; was.SelectedBy(selector) != is.SelectedBy(selector) {
			d.NotReached(finding.ChangeNotReached, d.name, change.OfPodLabels(), "%s selects %s on only one side, and ztunnel enforces it", r, name)
		}
	}
}

// namesAccount reports whether a policy has the service account of a workload among its principals or serviceAccounts.
func namesAccount(r, of *manifest.Resource) bool {
	account := cmp.Or(node.Text(of.Root(), "spec", "template", "spec", "serviceAccountName"), "default")
	namespace, rules := proxyconfig.NamespaceOf(of), node.JSON(node.Get(r.Root(), "spec", "rules"))
	return strings.Contains(rules, namespace+"/sa/"+account+`"`) || strings.Contains(rules, `*/sa/`+account+`"`) ||
		strings.Contains(rules, `"`+namespace+"/"+account+`"`)
}
