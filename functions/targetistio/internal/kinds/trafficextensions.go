package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var extensionPorted = rewrite.DeclareWithout(istio.TrafficExtensions, fn.Rule{
	Code: "trafficextension-unserved", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Before Istio 1.30 a TrafficExtension cannot be applied, so its filter does not run.",
	Effect:  "The API server rejects the resource.",
	Advice:  "Run `TargetIstio`, which writes a WasmPlugin, or a Lua EnvoyFilter at the same place in the chain.",
})

// PortTrafficExtensions turns each TrafficExtension into what older versions have, or refuses it.
func PortTrafficExtensions(j *rewrite.Job) {
	extensions := j.Mesh.Editable(j.Mesh.Select(mesh.TrafficExtension))
	if len(extensions) == 0 || j.Target.Minors.Within(istio.TrafficExtensions.Set) {
		return
	}
	var scripts []*luaExtension
	for _, r := range extensions {
		if node.Get(r.Root(), "spec", "lua") != nil {
			scripts = append(scripts, readLuaExtension(j, r))
		}
	}
	// Those that run first come first.
	slices.SortStableFunc(scripts, func(a, b *luaExtension) int {
		return envoyfilter.RankOf(a.resource).Compare(envoyfilter.RankOf(b.resource))
	})
	for i, e := range scripts {
		e.becomeEnvoyFilter(i, len(scripts))
	}
	for _, r := range extensions {
		if mesh.KindOf(r) == mesh.TrafficExtension {
			becomeWasmPlugin(j, r)
		}
	}
	j.Mesh = j.Mesh.Again()
	after := envoyfilter.Read(j.Mesh, j.Target.Minors)
	for _, e := range scripts {
		e.compareChains(after)
		finding := reportExtension(j, e.resource, e.subject, e.refusal)
		finding.But(fn.Fixable, finding.Minors&^e.refusedOn)
		// What is refused on every version is taken out, so that no later rule reports it again. Its script is then not read.
		if j.Target.Minors.Within(e.refusedOn) {
			finding.But(fn.NotChecked, j.Target.Minors&^finding.Minors)
			j.Remove(e.resource)
		}
	}
	j.Mesh = j.Mesh.Again()
	*j = *rewrite.New(j.Pass, j.Target, j.From)
}

func reportExtension(j *rewrite.Job, r *manifest.Resource, subject manifest.Identity, refusal string) (finding *fn.Finding) {
	oldest := j.Target.Minors.First()
	if refusal != "" {
		finding = j.Report(kindUnserved, fn.At(r, nil), "Istio %s has no TrafficExtension, and %s; write it by hand, or use Istio %s",
			oldest, refusal, istio.TrafficExtensions.First())
	} else {
		finding = j.Report(extensionPorted, fn.At(r, nil), "Istio %s has no TrafficExtension", oldest).Changed("it is now %s", r)
	}
	finding.Subject = subject
	return finding.On(j.Target.Minors & extensionPorted.Targets)
}

// changeKind keeps the resource's metadata, and its name unless that is taken.
func changeKind(j *rewrite.Job, r *manifest.Resource, kind mesh.Kind, version string) {
	name := r.Name()
	for slices.ContainsFunc(j.Mesh.Named(kind, r.Namespace(), name), j.Mesh.InInput) {
		name += "-extension"
	}
	node.Set(r.Root(), "apiVersion", node.String(kind.Group+"/"+version))
	node.Set(r.Root(), "kind", node.String(kind.Name))
	if name != r.Name() {
		node.SetText(node.Get(r.Root(), "metadata", "name"), name)
	}
}

func filterName(r *manifest.Resource) string {
	return istio.PluginFilterName(r.Kind(), r.Namespace(), r.Name(), istio.TrafficExtensions.First())
}

// becomeWasmPlugin is the inverse of translateWasmPlugin in istiod.
func becomeWasmPlugin(j *rewrite.Job, r *manifest.Resource) {
	spec, subject, oldName := node.Get(r.Root(), "spec"), r.Identity(), filterName(r)
	onGatewayPort := slices.ContainsFunc(node.Items(spec, "match"), func(s *node.Node) bool {
		return node.Text(s, "mode") != "SERVER" && node.Get(s, "ports") != nil
	})
	switch {
	case !node.IsMap(node.Get(spec, "wasm")):
		reportExtension(j, r, subject, "this one has neither lua nor wasm")
		j.Remove(r)
		return
	case onGatewayPort && !j.Target.Minors.Within(istio.PluginMatchesGatewayPorts.Set):
		reportExtension(j, r, subject, "there a WasmPlugin that is limited to a port never runs on a gateway")
		j.Remove(r)
		return
	}
	for key, value := range node.Fields(node.Delete(spec, "wasm")) {
		node.Set(spec, key, value)
	}
	if node.Text(spec, "phase") == "UNSPECIFIED" {
		node.Delete(spec, "phase")
	}
	changeKind(j, r, mesh.WasmPlugin, "v1alpha1")
	// A later phase gives the anchor the form of the chosen versions.
	for _, p := range j.Patches() {
		if node.Text(p.Anchor()) == oldName {
			node.SetText(p.Anchor(), filterName(r))
		}
	}
	reportExtension(j, r, subject, "")
}

// luaExtension is a TrafficExtension with a script, and the chains that it is in on the first Istio that has the kind.
type luaExtension struct {
	*rewrite.Job
	resource *manifest.Resource
	subject  manifest.Identity
	filter   string
	// proxies holds each side of the workloads that it may reach. builtIn is their chains before any patch, and chains after.
	proxies         []envoyfilter.Proxy
	builtIn, chains map[envoyfilter.Proxy][]*envoyfilter.HTTPFilter
	refusal         string
	refusedOn       istio.Set
}

func (e *luaExtension) refuse(format string, args ...any) { e.refuseOn(istio.Always, format, args...) }

func (e *luaExtension) refuseOn(minors istio.Set, format string, args ...any) {
	e.refusal, e.refusedOn = cmp.Or(e.refusal, fmt.Sprintf(format, args...)), e.refusedOn|minors
}

func readLuaExtension(j *rewrite.Job, r *manifest.Resource) *luaExtension {
	e := &luaExtension{
		Job: j, resource: r, subject: r.Identity(), filter: filterName(r),
		builtIn: map[envoyfilter.Proxy][]*envoyfilter.HTTPFilter{}, chains: map[envoyfilter.Proxy][]*envoyfilter.HTTPFilter{},
	}
	since := istio.TrafficExtensions.First()
	view := j.Mesh.On(since)
	a, filters := policy.AttachmentOf(view, r), envoyfilter.Read(view, istio.Only(since).Set())
	workloads := a.Picked()
	if len(a.Targets) == 0 && (len(workloads) == 0 || len(a.Selector) == 0) {
		workloads = append(workloads, a.StandIn(workload.Sidecar), a.StandIn(workload.Gateway))
	}
	for _, w := range workloads {
		switch w.Proxy {
		case workload.Waypoint:
			e.refuse("no EnvoyFilter can stand at its place on the waypoint %s", w)
		case workload.UnknownProxy, workload.NoProxy:
			w = mesh.WithSidecar(w)
		}
		for _, proxy := range envoyfilter.ProxiesOf(w, istio.Only(since).Set()) {
			e.proxies = append(e.proxies, proxy)
			e.builtIn[proxy], e.chains[proxy] = filters.IstioFilters(proxy), filters.ChainOf(proxy).Filters
		}
	}
	if len(e.proxies) == 0 {
		e.refuse("what its targetRefs name is not in the input")
	}
	return e
}

// becomeEnvoyFilter gives the filter the name that istiod gave it, so that anchors and per-route configs still find it.
// Its priority is low, because istiod adds extensions before it applies any patch.
func (e *luaExtension) becomeEnvoyFilter(index, count int) {
	old, script := node.Get(e.resource.Root(), "spec"), envoyfilter.ExtensionScript(e.resource)
	if node.Get(old, "wasm") != nil || node.Text(script) == "" {
		e.refuse("this one needs a script in lua.inlineCode, and no wasm")
	}
	patches, slots := node.List(), e.chooseSlots()
	for _, context := range slices.Sorted(maps.Keys(slots)) {
		for _, port := range envoyfilter.ExtensionPorts(old, context) {
			node.Append(patches, e.patch(context, port, slots[context], node.Clone(script)))
		}
		// Of two patches that insert at the front or after one filter, the later one's filter runs first.
		if slot := slots[context]; index >= 0 && (slot.After || slot.Anchor == "") {
			index = -index - 1
		}
	}
	lowest := 0
	for _, f := range e.EnvoyFilters.Filters {
		lowest = min(lowest, f.Priority)
	}
	node.Set(e.resource.Root(), "spec", node.Map(e.picker(old), node.Entry("priority", node.Int(lowest-count+index)), node.Entry("configPatches", patches)))
	changeKind(e.Job, e.resource, mesh.EnvoyFilter, "v1alpha3")
}

func (e *luaExtension) picker(spec *node.Node) node.Pair {
	labels, refs := node.Get(spec, "selector", "matchLabels"), node.Items(spec, "targetRefs")
	switch {
	case len(refs) > 0 && e.Target.Minors.Within(istio.EnvoyFilterAttachesAsPolicy.Set):
		return node.Entry("targetRefs", node.Get(spec, "targetRefs"))
	case len(refs) > 0:
		if len(refs) > 1 {
			e.refuse("one EnvoyFilter cannot select several gateways there")
		}
		labels = node.StringMap(map[string]string{workload.GatewayNameLabel: node.Text(refs[0], "name")})
	case labels == nil:
		return node.Entry("workloadSelector", nil)
	}
	return node.Entry("workloadSelector", node.Map(node.Entry("labels", labels)))
}

func (e *luaExtension) patch(context envoyfilter.Context, port int, slot envoyfilter.Slot, script *node.Node) *node.Node {
	operation := "INSERT_FIRST"
	if slot.Anchor != "" {
		operation = map[bool]string{true: "INSERT_AFTER", false: "INSERT_BEFORE"}[slot.After]
	}
	config := envoy.Typed(envoy.LuaType, node.Entry("default_source_code", node.Map(node.Entry("inline_string", script))))
	filter := node.Map(node.Entry("name", node.String(e.filter)), node.Entry("typed_config", config))
	return envoyfilter.NewPatch("HTTP_FILTER", operation, envoyfilter.ManagerMatch(context, port, slot.Anchor), filter)
}

// chooseSlots finds, for each context in which the extension runs, a slot that is its place in all of that context's chains.
func (e *luaExtension) chooseSlots() map[envoyfilter.Context]envoyfilter.Slot {
	possible := map[envoyfilter.Context][]envoyfilter.Slot{}
	for _, proxy := range e.proxies {
		chain := e.builtIn[proxy]
		at := slices.IndexFunc(chain, func(f *envoyfilter.HTTPFilter) bool { return f.Policy == e.resource })
		if at < 0 {
			continue
		}
		here := e.slotsBetween(chain[:at], chain[at+1:])
		if earlier, seen := possible[proxy.Context]; seen {
			here = slices.DeleteFunc(here, func(s envoyfilter.Slot) bool { return !slices.Contains(earlier, s) })
		}
		possible[proxy.Context] = here
	}
	chosen := map[envoyfilter.Context]envoyfilter.Slot{}
	for context, slots := range possible {
		if len(slots) == 0 {
			e.refuse("no anchor marks its place on all of its workloads, whose policies differ")
			continue
		}
		chosen[context] = slots[0]
	}
	if len(possible) == 0 {
		e.refuse("it runs on no workload in the input, so its place in a chain is unknown")
	}
	return chosen
}

// slotsBetween lists first the slots that are there whatever policies come and go.
func (e *luaExtension) slotsBetween(before, after []*envoyfilter.HTTPFilter) []envoyfilter.Slot {
	// Other scripts become patches too, and their priorities order them.
	fixed := func(chain []*envoyfilter.HTTPFilter) []*envoyfilter.HTTPFilter {
		return lists.Filter(chain, func(f *envoyfilter.HTTPFilter) bool { return f.Policy != nil && f.Family != envoy.LuaFilter })
	}
	before, after = fixed(before), fixed(after)
	var slots []envoyfilter.Slot
	if len(after) == 0 {
		slots = append(slots, envoyfilter.Slot{Anchor: "envoy.filters.http.fault"})
	}
	if len(before) == 0 {
		slots = append(slots, envoyfilter.Slot{})
	}
	if envoyfilter.RankOf(e.resource).Phase == envoyfilter.BeforeJWT {
		slices.Reverse(slots)
	}
	// A chain can have several RBAC filters, and a patch finds only the first.
	if last := len(before) - 1; last >= 0 && before[last].Present == match.Yes && before[last].Name != envoy.RBACFilter {
		slots = append(slots, envoyfilter.Slot{After: true, Anchor: e.nameOnTarget(before[last])})
	}
	if len(after) > 0 && after[0].Present == match.Yes && !slices.ContainsFunc(before, func(f *envoyfilter.HTTPFilter) bool { return f.Name == after[0].Name }) {
		slots = append(slots, envoyfilter.Slot{Anchor: e.nameOnTarget(after[0])})
	}
	return slots
}

func (e *luaExtension) nameOnTarget(f *envoyfilter.HTTPFilter) string {
	if f.Family != envoyfilter.WasmFilter {
		return f.Name
	}
	return istio.PluginFilterName(mesh.WasmPlugin.Name, f.Policy.Namespace(), f.Policy.Name(), e.Target.Minors.First())
}

// compareChains refuses the EnvoyFilter if, on one of the chosen versions, its filter has other filters before it than the extension had.
func (e *luaExtension) compareChains(after *envoyfilter.Set) {
	for _, proxy := range e.proxies {
		was := e.precedingFilters(e.chains[proxy])
		for _, proxy.Minor = range e.Target.Minors.List() {
			will := e.precedingFilters(after.ChainOf(proxy).Filters)
			if (was == nil) != (will == nil) {
				e.refuseOn(istio.Only(proxy.Minor).Set(), "on Istio %s an EnvoyFilter would not reach the same workloads", proxy.Minor)
			}
			for _, name := range slices.Sorted(maps.Keys(was)) {
				if precedes, has := will[name]; has && precedes != was[name] && e.passingShows(name) {
					e.refuseOn(istio.Only(proxy.Minor).Set(), "on Istio %s an EnvoyFilter would change its order with %s", proxy.Minor, name)
				}
			}
		}
	}
}

// precedingFilters tells, for each other filter, whether it runs before the extension's. It is nil if the chain lacks that.
func (e *luaExtension) precedingFilters(chain []*envoyfilter.HTTPFilter) map[string]bool {
	sourceOf := func(f *envoyfilter.HTTPFilter) *manifest.Resource {
		if f.Patch != nil {
			return f.Patch.Resource
		}
		return f.Policy
	}
	at := slices.IndexFunc(chain, func(f *envoyfilter.HTTPFilter) bool { return sourceOf(f) == e.resource })
	if at < 0 {
		return nil
	}
	precedes := map[string]bool{}
	for i, f := range chain {
		switch source := sourceOf(f); {
		case source == e.resource || f.OnlyObserves():
		case source == nil:
			precedes[f.Name] = i < at
		case f.Patch != nil && !strings.HasPrefix(f.Name, "extensions.istio.io/"), source.Identity().Group() == mesh.AuthorizationPolicy.Group:
			precedes[f.Name+" of "+source.String()] = i < at
		default:
			precedes[source.String()] = i < at
		}
	}
	return precedes
}

// passingShows is false for the filters of Istio's that do nothing here.
func (e *luaExtension) passingShows(name string) bool {
	if name == "envoy.filters.http.grpc_web" {
		return route.UsesGRPCWeb(e.Mesh)
	}
	return name != envoy.IstioAuthn
}
