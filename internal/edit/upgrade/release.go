package upgrade

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// release is one of Istio's charts as the user sets it up, in whichever form. Unlike the install's own values,
// which are those of its version, it keeps apart what the user states, since the rest differs on another minor.
type release struct {
	chart settings.Chart
	// version is "" if it is unknown. minor is that of the version, or else the first of the upgrade.
	version string
	minor   istio.Minor
	// stated holds the user's values. It is nil for rendered output.
	stated *values.Values
	// helm or operator declares it, unless it is rendered output.
	helm     *install.Chart
	operator *install.Operator
	// install and config are istiod's, where the mesh has them.
	install *install.Install
	config  *install.Config
}

func releasesOf(m *mesh.Mesh, from istio.Minor) []*release {
	var all []*release
	for _, c := range m.Charts() {
		all = append(all, &release{chart: c.Name, version: c.Version, stated: values.Merge(c.Release.Layers), helm: c})
	}
	for _, o := range m.Operators() {
		all = append(all, &release{chart: settings.Istiod, version: o.Version, stated: o.Values, operator: o})
		if profile := o.Spec.Text("profile"); node.IsTrue(o.Spec.Get("components", "cni", "enabled")) ||
			slices.Contains(profilesWithCNI, profile) {
			all = append(all, &release{chart: settings.CNI, version: o.Version, stated: o.Values, operator: o})
		}
	}
	for _, in := range m.Installs() {
		i := slices.IndexFunc(all, func(r *release) bool {
			return r.chart == settings.Istiod && (in.Chart != nil && r.helm == in.Chart || in.Values != nil && r.stated == in.Values)
		})
		if i < 0 {
			i, all = len(all), append(all, &release{chart: settings.Istiod, version: in.Version})
		}
		all[i].install = in
	}
	for _, c := range m.Configs() {
		i := slices.IndexFunc(all, func(r *release) bool { return r.install != nil && r.install.Revision == c.Revision })
		if i < 0 {
			i, all = len(all), append(all, &release{chart: settings.Istiod})
		}
		all[i].config = c
	}
	for _, r := range all {
		r.minor = cmp.Or(istio.MinorIn(r.version), from)
	}
	return all
}

var profilesWithCNI = []string{"ambient", "openshift", "openshift-ambient"}

// of returns the releases of a chart. Those of istiod leave out the files that install only a gateway.
func (f *finder) of(chart settings.Chart) []*release {
	return lists.Filter(f.releases, func(r *release) bool {
		return r.chart == chart && (chart != settings.Istiod || r.operator == nil || r.operator.InstallsIstiod())
	})
}

// place is that of the declaration. Rendered output has none.
func (r *release) place() fn.Place {
	if r.operator != nil {
		return fn.At(r.operator.Files[0], nil)
	}
	return fn.AtVersion(r.helm.Release)
}

func isUsers(s values.Setting) bool { return s.Stated() && s.Resource.Implied() == nil }

// source returns the values that hold the user's settings below some keys, and the keys in them.
func (r *release) source(keys []string) (*values.Values, []string) {
	switch {
	case r.install != nil && len(keys) >= len(changes.IstiodEnv) && slices.Equal(keys[:len(changes.IstiodEnv)], changes.IstiodEnv):
		return r.install.Flags, keys[len(changes.IstiodEnv):]
	case r.stated == nil && r.config != nil && keys[0] == "meshConfig":
		return r.config.Values, keys[1:]
	}
	wrapped := append([]string{defaultsKey}, keys...)
	if r.helm != nil && r.chart.Lifts(defaultsKey).Has(r.minor) && r.stated.Get(keys...) == nil && r.stated.Get(wrapped...) != nil {
		return r.stated, wrapped
	}
	// A chart's own values are under its old prefix, at the top, or both.
	if prefix := legacyPrefixes[r.chart]; prefix != "" && keys[0] != "global" && keys[0] != "meshConfig" {
		bare := keys
		if keys[0] == prefix {
			bare = keys[1:]
		}
		if prefixed := append([]string{prefix}, bare...); r.stated.Get(prefixed...) != nil {
			return r.stated, prefixed
		}
		return r.stated, bare
	}
	return r.stated, keys
}

var legacyPrefixes = map[settings.Chart]string{settings.Istiod: "pilot", settings.CNI: "cni"}

// get returns the place at which the user sets a value, or the zero Setting.
func (r *release) get(keys ...string) values.Setting {
	from, keys := r.source(keys)
	if s := from.Setting(keys...); isUsers(s) {
		return s
	}
	return values.Setting{}
}

func (r *release) text(keys ...string) string { return node.Text(r.get(keys...).Node) }

// eachBelow visits the fields of a map that the user sets, in whichever layers.
func (r *release) eachBelow(keys []string, visit func(name string, s values.Setting)) {
	from, at := r.source(keys)
	for name := range node.Fields(from.Get(at...)) {
		if s := r.get(append(slices.Clip(keys), name)...); s.Stated() {
			visit(name, s)
		}
	}
}

// gatewaySettings returns what an IstioOperator's files give their gateways: the k8s of each component, and the values.
func (r *release) gatewaySettings() (all []values.Setting) {
	if r.operator == nil || r.chart != settings.Istiod {
		return nil
	}
	for _, file := range r.operator.Files {
		add := func(gateway *node.Node, keys ...string) {
			if enabled := node.Get(gateway, "enabled"); enabled == nil || node.IsTrue(enabled) {
				all = append(all, in(file, node.Get(gateway, keys...)))
			}
		}
		spec := node.Get(file.Root(), "spec")
		for _, entry := range slices.Concat(node.Items(spec, "components", "ingressGateways"), node.Items(spec, "components", "egressGateways")) {
			add(entry, "k8s")
		}
		for _, gateway := range node.Fields(spec, "values", "gateways") {
			add(gateway)
		}
	}
	return all
}

// podAnnotations returns each place that gives pods an annotation.
func (f *finder) podAnnotations(key string) (all []values.Setting) {
	for _, w := range f.Workloads() {
		value := node.Get(w.Pod, "metadata", "annotations", key)
		if w.ByIstiod {
			value = cmp.Or(value, node.Get(w.Annotations, key))
		}
		if value != nil {
			all = append(all, in(w.Resource, value))
		}
	}
	for _, s := range lists.FlatMap(f.releases, (*release).gatewaySettings) {
		if value := node.Get(s.Node, "podAnnotations", key); value != nil {
			all = append(all, in(s.Resource, value))
		}
	}
	return all
}

// ownOrGlobal returns a value that a chart also takes from global, such as its hub.
func (r *release) ownOrGlobal(key string) values.Setting {
	return cmp.Or(r.get(key), r.get("global", key))
}

// valueOn returns what the user, or a profile that the user picks, sets a value to on a minor.
func (r *release) valueOn(minor istio.Minor, keys []string) *node.Node {
	if s := r.get(keys...); s.Stated() {
		return s.Node
	}
	for _, profile := range slices.Backward(install.Profiles(r.stated, minor)) {
		if value := cmp.Or(node.Get(node.Get(profile.Root, legacyPrefixes[r.chart]), keys...), node.Get(profile.Root, keys...)); value != nil {
			return value
		}
	}
	if r.operator != nil {
		return node.Get(node.Get(settings.OperatorProfile(r.operator.Spec.Text("profile")).Spec(minor), "values"), keys...)
	}
	return nil
}

// sameValue compares two settings as Istio parses them.
func sameValue(a, b string) bool {
	canonical := func(text string) string {
		if value, err := strconv.ParseBool(text); err == nil {
			return strconv.FormatBool(value)
		}
		if value, err := time.ParseDuration(text); err == nil {
			return value.String()
		}
		return text
	}
	return canonical(a) == canonical(b)
}

// applyOptOuts finds the minors on which some release has the new behavior, and had the old one when the upgrade began.
func (t *trial) applyOptOuts() {
	for _, o := range t.change.OptOuts {
		releases := t.of(o.Chart)
		if len(releases) == 0 {
			releases = []*release{{chart: o.Chart}}
		}
		var changed istio.Set
		isChosen := false
		for _, r := range releases {
			isNew := t.span &^ t.keepsOld(r, o)
			if isNew.Has(t.start(r)) {
				isNew &= t.change.Lasts
			}
			changed |= isNew
			// Who has set the value ahead of the upgrade wants the new behavior.
			isChosen = isChosen || isNew != 0 && r.stated != nil && r.get(o.Keys...).Stated()
		}
		t.minors |= changed
		if changed != 0 && !isChosen && o.Minors().Has(changed.First()) {
			t.optOuts = append(t.optOuts, o)
		}
	}
}

// start returns the minor on which the upgrade begins for a release, which may have gone ahead of istiod.
func (f *finder) start(r *release) istio.Minor {
	isAtStart := func(istiod *release) bool { return istiod.minor == f.from }
	if r.chart != settings.Istiod && slices.ContainsFunc(f.of(settings.Istiod), isAtStart) {
		return max(f.from, min(r.minor, f.to))
	}
	return f.from
}

// keepsOld returns the minors of the upgrade on which a release has the behavior that the opt-out keeps.
func (t *trial) keepsOld(r *release, o changes.OptOut) (old istio.Set) {
	read := o.Minors()
	if t.change.OldChartsOptOut && r.stated == nil && r.install != nil && r.minor < t.change.Minor {
		read = 0
	}
	for _, minor := range t.span.List() {
		isOld := minor < t.change.Minor
		// Before the change, a flag opts in only if the old behavior is its default.
		fallback, known := settings.LookupFlag(o.Flag()).Default(minor)
		decides := read.Has(minor) && (!isOld || !known || sameValue(fallback, o.Value))
		if value := r.valueOn(minor, o.Keys); value != nil && decides {
			isOld = sameValue(textOf(value), o.Value)
		}
		if isOld {
			old |= istio.Only(minor).Set()
		}
	}
	return old
}

// turnsOn reports whether the user turns a flag of some istiod on.
func (f *finder) turnsOn(flag string) bool {
	keys := changes.IstiodFlag(flag, "").Keys
	return slices.ContainsFunc(f.of(settings.Istiod), func(r *release) bool { return sameValue(r.text(keys...), "true") })
}
