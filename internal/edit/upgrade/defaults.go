package upgrade

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// findChangedDefaults gives the flags and values whose defaults change with no note.
func (f *finder) findChangedDefaults() {
	// The note default-zipkin is about the tracer, though its opt-out is another value.
	announced := map[string]bool{"global.proxy.tracer": true}
	for _, c := range changes.All() {
		for _, o := range c.OptOuts {
			announced[nameOf(o)] = true
		}
	}
	flags := settings.FlagNames()
	for minor := f.from + 1; minor <= min(f.to, settings.Read().Last()); minor++ {
		// Istio's own profile has the changes that it takes to matter, so only those are pinned.
		held := heldBack(minor)
		changed := slices.Clone(held)
		for _, name := range flags {
			if o, differs := changedFlag(name, minor); differs && len(f.releases) > 0 {
				changed = append(changed, o)
			}
		}
		for _, chart := range settings.Charts(istio.Only(minor).Set()) {
			if slices.ContainsFunc(f.of(chart), func(r *release) bool { return r.stated != nil }) {
				changed = append(changed, changedValues(chart, minor)...)
			}
		}
		seen := maps.Clone(announced)
		for _, o := range changed {
			if name := nameOf(o); !seen[name] && o.Minors().Has(minor) {
				seen[name] = true
				// A flag may have to be set for istiod and for the proxies.
				pinned := lists.Filter(held, func(other changes.OptOut) bool { return nameOf(other) == name })
				f.judgeDefault(o, minor, pinned)
			}
		}
	}
}

func nameOf(o changes.OptOut) string { return cmp.Or(o.Flag(), strings.Join(o.Keys, ".")) }

// heldBack returns what a minor's compatibility profile for the one before sets.
func heldBack(minor istio.Minor) (optOuts []changes.OptOut) {
	profile := settings.Profile(settings.CompatibilityPrefix + (minor - 1).String())
	leaves(profile.Values(minor), nil, func(keys []string, value *node.Node) {
		o := changes.OptOut{Chart: settings.Istiod, Keys: keys, Value: textOf(value)}
		if keys[0] == "cni" {
			o.Keys = keys[1:]
		}
		if o.Keys[0] == "ambient" {
			o.Chart = settings.CNI
		}
		optOuts = append(optOuts, o)
	})
	return optOuts
}

func changedFlag(name string, minor istio.Minor) (changes.OptOut, bool) {
	flag := settings.LookupFlag(name)
	old, wasKnown := flag.Default(minor - 1)
	current, isKnown := flag.Default(minor)
	switch {
	case !wasKnown || !isKnown || sameValue(old, current):
		return changes.OptOut{}, false
	case flag.Istiod.Has(minor):
		return changes.IstiodFlag(name, old), true
	default:
		return changes.ProxyFlag(name, old), true
	}
}

// filledAtRelease are the values whose defaults in Istio's source are not those of the published charts.
var filledAtRelease = []string{"hub", "tag"}

func changedValues(chart settings.Chart, minor istio.Minor) (optOuts []changes.OptOut) {
	current, prefix := chart.Defaults(minor), legacyPrefixes[chart]
	leaves(chart.Defaults(minor-1), nil, func(keys []string, old *node.Node) {
		value := node.Get(current, keys...)
		if value == nil && keys[0] == prefix {
			keys = keys[1:]
			value = node.Get(current, keys...)
		}
		if textOf(old) != "" && !node.IsMap(old) && !node.IsNull(old) && !node.IsNull(value) && !node.Equal(old, value) &&
			!slices.Contains(filledAtRelease, keys[len(keys)-1]) {
			optOuts = append(optOuts, changes.OptOut{Chart: chart, Keys: keys, Value: textOf(old)})
		}
	})
	return optOuts
}

// judgeDefault warns if the user sets the value's neighbours, and so relies on what they mean together.
func (f *finder) judgeDefault(o changes.OptOut, minor istio.Minor, pinned []changes.OptOut) {
	change := *changes.Lookup("default-changed")
	change.Minor, change.OptOuts = minor, []changes.OptOut{o}
	if len(pinned) > 0 {
		change.OptOuts = pinned
	}
	f.judge(&change, func(t *trial) {
		if o.Chart == settings.CNI && !t.hasCNI() {
			return
		}
		name, parent := nameOf(o), o.Keys[:len(o.Keys)-1]
		impact := t.report(fn.Info, fn.Place{}, "%s is no longer %s by default", name, cmp.Or(o.Value, "empty"))
		if len(pinned) == 0 {
			impact.Pins = nil
		}
		if o.Flag() != "" || len(parent) == 0 || len(parent) == 1 && (parent[0] == "global" || parent[0] == legacyPrefixes[o.Chart]) {
			return
		}
		for _, r := range t.of(o.Chart) {
			if s := r.get(parent...); s.Stated() && !r.get(o.Keys...).Stated() {
				impact.Severity, impact.Place, impact.Setting = fn.Warning, fn.AtSetting(s), name
			}
		}
	})
}

// findKubernetesVersion goes by the oldest Node of a snapshot, if there is one.
func (f *finder) findKubernetesVersion() {
	var oldest *manifest.Resource
	kubelet := func(r *manifest.Resource) *node.Node {
		return node.Get(r.Peek(), "status", "nodeInfo", "kubeletVersion")
	}
	// Kubernetes numbers its releases as Istio does.
	minorOf := func(r *manifest.Resource) int { return int(istio.MinorIn(node.Text(kubelet(r)))) }
	for _, r := range f.Select(mesh.Kind{Name: "Node"}) {
		if minorOf(r) != 0 && (oldest == nil || minorOf(r) < minorOf(oldest)) {
			oldest = r
		}
	}
	const fact = "Kubernetes must be 1.%d or later"
	for minor := f.from + 1; minor <= f.to; minor++ {
		switch t, needed := f.on("kubernetes-version", f.span&istio.From(minor)), changes.OldestKubernetes[minor]; {
		case needed == 0:
		case oldest == nil:
			t.report(fn.Info, fn.Place{}, fact, needed).Undecided = true
		case minorOf(oldest) < needed:
			t.report(fn.Warning, fn.At(oldest, kubelet(oldest)), fact+", and this node runs %s", needed, kubelet(oldest).Value)
		}
	}
}
