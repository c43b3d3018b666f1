package retargetistiod

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var ambiguous = rules.Add(fn.Rule{
	Code: "istiod-ambiguous", Severity: fn.Error,
	Summary: "It is not clear which istiod the config means.",
	Effect:  "A guess could hand webhooks and proxies to the wrong control plane.",
	Advice:  "Set `istiod.namespace` and `istiod.revision`. To move one of several revisions to a new one, name it in `from`.",
})

// resolve works out what to point where. It returns nil when there is nothing to point at.
func (c *Config) resolve(w *world) *repair {
	if t, isCanary := c.resolveCanary(w); isCanary {
		return t
	}
	if len(w.planes) == 0 {
		return c.resolveOutside(w)
	}
	sources := c.sources(w.planes)
	if len(sources) != 1 {
		reportAmbiguous(w, sources)
		return nil
	}
	source := sources[0]
	if source.namespace == "" && !source.isPilot() {
		if source.namespace = c.Istiod.Namespace; source.namespace == "" {
			w.Report(ambiguous, fn.At(source.resource, nil), "istiod names no namespace; give it with -n or istiod.namespace")
			return nil
		}
	}
	to := plane{namespace: cmp.Or(c.Istiod.Namespace, source.namespace), revision: cmp.Or(c.Istiod.Revision, source.revision)}
	return newRepair(w, c, source, to)
}

// sources returns the control planes in the input that the config may be about.
func (c *Config) sources(planes []plane) []plane {
	if from := matching(planes, Istiod{Revision: c.From}); c.From != "" && len(from) > 0 {
		return from
	}
	if matches := matching(planes, c.Istiod); len(matches) > 0 {
		return matches
	}
	if same := matching(planes, Istiod{Revision: c.Istiod.Revision}); len(same) > 0 {
		return same
	}
	if c.From != "" {
		return nil
	}
	return planes
}

func reportAmbiguous(w *world, planes []plane) {
	if len(planes) == 0 {
		w.Report(fn.TargetMissing, fn.Place{}, "from and istiod match none of the control planes in the input: %s", describe(w.planes))
		return
	}
	w.Report(ambiguous, fn.Place{}, "found %s; choose with istiod.namespace and istiod.revision, or with from", describe(planes))
}

func describe(planes []plane) string {
	names := lists.Map(planes, func(p plane) string { return "revision " + p.revision + " in " + cmp.Or(p.namespace, "no namespace") })
	return strings.Join(names, " and ")
}

// resolveOutside is for an input without an istiod, such as a gateway or the base chart.
func (c *Config) resolveOutside(w *world) *repair {
	referenced := referencedRevisions(w.Set)
	to := plane{namespace: c.Istiod.Namespace, revision: c.Istiod.Revision}
	if to.namespace == "" {
		switch live := matching(w.livePlanes, c.Istiod); {
		case len(live) > 1:
			reportAmbiguous(w, live)
			return nil
		case len(live) == 1:
			to = live[0]
		case c.Optional && len(referenced) == 0:
			return nil
		default:
			// A cluster without any istiod can still hold its webhooks, and the audit is what names them.
			new(audit).run(w.Pass)
			w.Report(fn.TargetMissing, fn.Place{}, "found no istiod to point at; name it with istiod.namespace")
			return nil
		}
	}
	if len(referenced) == 0 && w.Live == nil && !c.Optional {
		w.Report(fn.TargetMissing, fn.Place{}, "the input holds neither an istiod nor a reference to one; set optional: true if that is expected")
		return nil
	}
	from, ok := c.revisionToLeave(to, referenced)
	if !ok {
		w.Report(ambiguous, fn.Place{}, "the input refers to the revisions %s; name the one to retarget in from", strings.Join(referenced, " and "))
		return nil
	}
	to.revision = cmp.Or(to.revision, from)
	return newRepair(w, c, plane{namespace: to.namespace, revision: from}, to)
}

// revisionToLeave returns the revision whose references are to change.
func (c *Config) revisionToLeave(to plane, referenced []string) (string, bool) {
	wanted := cmp.Or(to.revision, install.DefaultRevision)
	switch {
	case c.From != "":
		return c.From, true
	case len(referenced) == 0, slices.Contains(referenced, wanted):
		return wanted, true
	case to.revision != "" && c.Istiod.Revision == "":
		// The revision is the snapshot's: only the user can ask for a change of revision.
		return wanted, true
	default:
		return referenced[0], len(referenced) == 1
	}
}

// referencedRevisions lists the revisions that the input's webhooks, proxies and injected gateways use.
func referencedRevisions(set *manifest.Set) []string {
	revisions := map[string]bool{}
	for _, hook := range istioHooks(set) {
		if !hook.isTag() {
			revisions[hook.service().revision()] = true
		}
	}
	note := func(text string) {
		if a, ok := parseAddress(text); ok {
			revisions[a.service.revision()] = true
		}
	}
	for _, w := range podsMentioning(set, istiodName, install.RevisionLabel, install.InjectLabel) {
		revision, _ := w.Revision()
		revisions[revision] = true
		for _, value := range w.env(addressVariables...) {
			note(value.Value)
		}
	}
	for _, config := range proxyConfigs(set) {
		note(config.address())
	}
	delete(revisions, "")
	return slices.Sorted(maps.Keys(revisions))
}
