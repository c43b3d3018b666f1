package upgrade

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// lost returns the minors of the upgrade that lack something which an earlier minor has.
func (f *finder) lost(has istio.Set, installed istio.Minor) istio.Set {
	if !has.Has(installed) {
		return 0
	}
	return f.span & istio.From(installed) &^ has
}

// leaves visits each value that is no map, and each empty map, with its keys.
func leaves(n *node.Node, keys []string, visit func(keys []string, value *node.Node)) {
	for key, value := range node.Fields(n) {
		if path := append(slices.Clip(keys), key); node.IsMap(value) && len(value.Content) > 0 {
			leaves(value, path, visit)
		} else {
			visit(path, value)
		}
	}
}

func (f *finder) findRemovedSettings() {
	for _, r := range f.releases {
		judgeFlag := func(name string, s values.Setting) { f.judgeFlag(name, s, r.minor, r.stated == nil) }
		if r.chart == settings.Istiod {
			r.eachBelow(changes.IstiodEnv, judgeFlag)
			r.eachBelow(changes.ProxyEnv, judgeFlag)
			f.findRemovedFields(r, envoy.MeshConfig, "meshConfig")
			f.findRemovedFields(r, envoy.ProxyConfig, "meshConfig", "defaultConfig")
		}
		if r.chart == settings.Gateway && !r.helm.Release.Rendered {
			r.eachBelow([]string{"env"}, judgeFlag)
		}
		for _, s := range r.gatewaySettings() {
			for name, value := range node.Fields(s.Node, "env") {
				judgeFlag(name, in(s.Resource, value))
			}
			f.judgeVariables(s.Resource, s.Node)
		}
		if r.helm != nil || r.operator != nil && r.chart == settings.Istiod {
			f.findRemovedValues(r)
		}
	}
	f.findDroppedLabels()
	for _, s := range f.podAnnotations(mesh.ProxyConfigAnnotation) {
		f.findRemovedFlagsOfProxy(s)
	}
	for _, w := range f.Workloads() {
		if w.Pod != nil && w.Resource.Implied() == nil {
			f.findRemovedOnPods(w)
		}
	}
	for _, r := range f.Select(mesh.ProxyConfig) {
		for name, value := range node.Fields(r.Peek("spec"), "environmentVariables") {
			f.judgeFlag(name, in(r, value), f.from, false)
		}
	}
}

// judgeFlag passes over a flag at its default in rendered output, which the next render drops.
func (f *finder) judgeFlag(name string, s values.Setting, installed istio.Minor, rendered bool) {
	flag := settings.LookupFlag(name)
	t := f.on("setting-removed", f.lost(flag.Istiod|flag.Agent, installed))
	if t.minors == 0 {
		return
	}
	fallback, known := flag.Default((flag.Istiod | flag.Agent).Last())
	severity, fact := fn.Warning, name+" is no longer read"
	if known && sameValue(fallback, node.Text(s.Node)) {
		if !rendered {
			t.reportSetting(severity, s, name, "%s, which changes nothing, as it has its default", fact).fix(s, Delete, "")
		}
		return
	}
	for _, c := range changes.All() {
		optsOut := slices.ContainsFunc(c.OptOuts, func(o changes.OptOut) bool { return o.Flag() == name })
		switch {
		case slices.Contains(c.Removes, name):
			t.change, fact = c, fact+": "+c.Harm
		case optsOut && c.Scope == changes.Some:
			fact += ", so " + c.Harm
			if slices.ContainsFunc(f.impacts, func(i *Impact) bool { return i.Change == c && i.Severity == fn.Error }) {
				severity = fn.Error
			}
		}
	}
	if impact := t.reportSetting(severity, s, name, "%s", fact); !rendered {
		impact.fix(s, Delete, "")
	}
}

func (f *finder) findRemovedFields(r *release, message string, keys ...string) {
	r.eachBelow(keys, func(name string, s values.Setting) {
		if field := envoy.Lookup(message).Field(name); field != nil {
			f.reportRemoved(f.lost(field.Istiod, r.minor), s, strings.Join(keys, ".")+"."+name)
		}
	})
}

func (f *finder) reportRemoved(minors istio.Set, s values.Setting, name string) {
	if minors.Has(f.to) {
		f.on("setting-removed", minors).reportSetting(fn.Warning, s, name, "%s is no longer read", name).fix(s, Delete, "")
	}
}

func (f *finder) findRemovedValues(r *release) {
	if !r.chart.Minors().Has(f.to) {
		return
	}
	leaves(r.stated.Get(), nil, func(keys []string, _ *node.Node) {
		if s := r.stated.Setting(keys...); isUsers(s) && keys[0] != defaultsKey && !r.isForOthers(keys) {
			f.reportRemoved(f.lost(f.reads(r, keys), r.minor), s, strings.Join(keys, "."))
		}
	})
}

// isForOthers is true for a value that works without a template that names it: the condition of a dependency,
// and a global of the charts that move those to the top.
func (r *release) isForOthers(keys []string) bool {
	isCondition := keys[len(keys)-1] == "enabled" && (len(keys) == 1 || len(keys) == 2 && keys[0] == legacyPrefixes[r.chart])
	return isCondition || keys[0] == "global" && (r.chart == settings.Gateway || r.chart == settings.Ztunnel)
}

// reads returns the minors on which a value is read. Releases may share their global values, and istioctl gives each chart its part.
func (f *finder) reads(r *release, keys []string) istio.Set {
	minors := r.chart.Reads(keys...)
	switch {
	case r.operator != nil:
		for _, chart := range settings.Charts(istio.Always) {
			// The other charts pass all globals on, so they seem to read any.
			if keys[0] != "global" || chart == settings.Base || chart == settings.Istiod || chart == settings.CNI {
				minors |= chart.Reads(keys...)
			}
			if keys[0] == string(chart) {
				minors |= chart.Reads(keys[1:]...)
			}
		}
	case keys[0] == "global":
		for _, other := range f.releases {
			if other.stated.Get(keys...) != nil {
				minors |= other.chart.Reads(keys...)
			}
		}
	}
	return minors
}

func (f *finder) findRemovedOnPods(w *mesh.Workload) {
	judgeKeys := func(field string, lookUp func(string) istio.Set) {
		for key, value := range node.Fields(w.Pod, "metadata", field) {
			if !strings.Contains(key, "istio.io/") {
				continue
			}
			if minors := f.lost(lookUp(key), f.from); minors != 0 {
				f.on("setting-removed", minors).report(fn.Warning, fn.At(w.Resource, value), "%s is no longer read", key)
			}
		}
	}
	judgeKeys("annotations", settings.Annotation)
	judgeKeys("labels", settings.Label)
	for _, container := range w.Containers() {
		// Any other proxy's variables are those that a chart or the injector wrote.
		if node.Text(container, "name") == "istio-proxy" && node.Text(container, "image") == "auto" {
			f.judgeVariables(w.Resource, container)
		}
	}
}

func (f *finder) judgeVariables(r *manifest.Resource, container *node.Node) {
	for _, variable := range node.Items(container, "env") {
		if value := node.Get(variable, "value"); value != nil {
			f.judgeFlag(node.Text(variable, "name"), in(r, value), f.from, false)
		}
	}
}

func (f *finder) findRemovedFlagsOfProxy(text values.Setting) {
	if config, err := manifest.ParseText(node.Text(text.Node)); err == nil {
		for name, value := range node.Fields(config, "proxyMetadata") {
			f.judgeFlag(name, values.Setting{Layer: values.Layer{Resource: text.Resource, Root: config, Text: text.Node}, Node: value}, f.from, false)
		}
	}
}

// findDroppedLabels reports the labels that istioctl stops taking from the values, though the chart goes on reading them.
func (f *finder) findDroppedLabels() {
	for _, r := range f.releases {
		minors := f.lost(istio.OperatorKeepsLabelValues.Set, r.minor)
		if r.operator == nil || r.chart != settings.Istiod || minors == 0 {
			continue
		}
		report := func(labels values.Setting, gateway, chart, component string) {
			f.on("setting-removed", minors).add(fn.Error, fn.AtSetting(labels),
				"from Istio "+minors.First().String()+", what selects the gateway "+gateway+" by these labels no longer applies, "+
					"and its Deployment's selector cannot be updated, since istioctl drops them",
				"move them to its label in components."+component).Setting = "gateways." + chart + ".labels"
		}
		differs := func(g *install.Gateway) bool { return !maps.Equal(g.LabelsOn(r.minor), g.LabelsOn(f.to)) }
		if g := lists.First(install.Gateways([]*install.Operator{r.operator}), differs); g != nil {
			report(g.Values.Setting("labels"), g.Name, install.DefaultGateway, "ingressGateways")
		}
		if name := r.operator.EgressLabeledByValues(); name != "" {
			report(r.get("gateways", install.DefaultEgressGateway, "labels"), name, install.DefaultEgressGateway, "egressGateways")
		}
	}
}

func (f *finder) findRemovedProfiles() {
	for _, r := range f.releases {
		if r.operator != nil && r.chart != settings.Istiod {
			continue
		}
		f.judgeChoices(r)
		if r.operator != nil {
			s := r.operator.Spec.Setting("profile")
			f.reportGone(f.lost(settings.OperatorProfile(node.Text(s.Node)).Minors(), r.minor), s, "profile")
		}
		f.findExpiredCompatibility(r)
	}
}

// judgeChoices reports a profile that goes, and one under a key that the charts begin to read.
func (f *finder) judgeChoices(r *release) {
	var choices []install.Choice
	read := map[install.Choice]istio.Set{}
	for _, minor := range (f.span&istio.From(r.minor) | istio.Only(r.minor).Set()).List() {
		for _, c := range install.Choices(r.stated, minor) {
			choices = lists.AppendNew(choices, c)
			read[c] |= istio.Only(minor).Set()
		}
	}
	for _, c := range choices {
		name, fails := node.Text(c.Node), read[c]&^c.Profile().Minors()
		switch {
		case !isUsers(c.Setting) || name == "" || strings.ContainsAny(name, "${<"):
		case c.Prefix == settings.CompatibilityPrefix || fails.Has(r.minor):
		case fails != 0:
			f.reportGone(fails, c.Setting, c.Key)
		case !read[c].Has(r.minor):
			f.on("default-changed", read[c]).reportSetting(fn.Warning, c.Setting, c.Key,
				"defaults change, because the chart begins to take those of the %s %s from this key; see that you want them", c.Key, name)
		}
	}
}

func (f *finder) reportGone(minors istio.Set, s values.Setting, key string) {
	if minors != 0 {
		f.on("profile-removed", minors).reportSetting(fn.Error, s, key, "the install fails, because there is no %s %s", key, node.Text(s.Node))
	}
}

func (f *finder) findExpiredCompatibility(r *release) {
	const key = "compatibilityVersion"
	s := r.stated.Setting(key)
	profile := settings.Profile(settings.CompatibilityPrefix + node.Text(s.Node))
	minors := f.lost(profile.Minors(), r.minor)
	if minors == 0 {
		return
	}
	var held []string
	leaves(profile.Values(profile.Minors().Last()), nil, func(keys []string, value *node.Node) {
		held = append(held, keys[len(keys)-1]+"="+textOf(value))
	})
	impact := f.on("compatibility-expired", minors).reportSetting(fn.Error, s, key,
		"the install fails, because there is no profile for %s %s, which sets %s",
		key, node.Text(s.Node), cmp.Or(strings.Join(lists.Distinct(held), ", "), "nothing"))
	impact.IfAccepted = []Edit{{Setting: s, Op: Delete}}
}
