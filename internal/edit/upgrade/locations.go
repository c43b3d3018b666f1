package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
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

// RetiredLocations is the ID of the change for a location that Istio no longer publishes to.
const RetiredLocations = "retired-locations"

// locationKeys are the keys under which resources and values name a chart's repository or an image.
var locationKeys = []string{"url", "repoURL", "repository", "repo", "chart", "image", "hub", "registry", "sidecar.istio.io/proxyImage"}

// Moved returns the place that has taken over from a retired URL, hub or image, or "".
func Moved(location string) string {
	scheme, rest, found := strings.Cut(location, "://")
	if scheme += "://"; !found {
		scheme, rest = "", location
	}
	for _, l := range changes.RetiredLocations {
		if below, ok := strings.CutPrefix(rest, l.Old); ok && (below == "" || below[0] == '/') {
			return scheme + l.New + below
		}
	}
	return ""
}

// movedCharts is Moved for a place that holds charts, which a registry has below its images.
func movedCharts(location string) string {
	return strings.Replace(Moved(location), changes.Hub, changes.ChartRegistry, 1)
}

// locator reports each retired location once, though a release and its resource may both lead to it.
type locator struct {
	*trial
	seen map[string]bool
}

func (f *finder) findRetiredLocations() {
	l := locator{f.on(RetiredLocations, 0), map[string]bool{}}
	for _, r := range f.releases {
		if r.helm != nil {
			l.check(r.helm.Release.RepositoryAt, movedCharts)
			l.checkImages(r)
		}
		leaves(r.stated.Get(), nil, func(keys []string, _ *node.Node) {
			if slices.Contains(locationKeys, keys[len(keys)-1]) {
				l.check(r.stated.Setting(keys...), Moved)
			}
			if len(keys) == 3 && keys[0] == "sidecarInjectorWebhook" && keys[1] == "templates" && r.chart == settings.Istiod {
				l.checkText(r.stated.Setting(keys...), imageInYAML, "this template's")
			}
		})
	}
	for _, r := range f.Input() {
		if r.Implied() == nil && r.Kind() != "CustomResourceDefinition" {
			l.checkResource(r)
		}
	}
	if changes.HubRetiredByDefault.Has(f.to) {
		l.checkDefaultHubs()
	}
}

// checkImages reads the entries of kustomize's images that a release passes through. One that finds an image by its hub has to follow that.
func (l locator) checkImages(r *release) {
	for _, entry := range r.helm.Release.Images {
		field := func(key string) values.Setting {
			return values.Setting{Layer: entry.Layer, Node: node.Get(entry.Node, key)}
		}
		hub := node.Text(r.ownOrGlobal("hub").Node)
		if hub == "" && changes.HubRetiredByDefault.Has(r.minor) {
			hub = changes.DefaultRetiredHub
		}
		if strings.HasPrefix(node.Text(entry.Node, "name"), hub+"/") {
			l.check(field("name"), Moved)
		}
		l.check(field("newName"), Moved)
	}
}

func (l locator) checkResource(r *manifest.Resource) {
	// Peek spares a dry run the copy that Root makes.
	root := r.Peek()
	node.Walk(root, func(n *node.Node) {
		for i := 1; node.IsMap(n) && i < len(n.Content); i += 2 {
			if value := n.Content[i]; slices.Contains(locationKeys, n.Content[i-1].Value) && Moved(value.Value) != "" &&
				!l.followsFromValues(r, value.Value) {
				// Another chart may only look at a repository that its values name. Those of Istio's charts have been reported.
				if impact := l.check(in(r, value), Moved); impact != nil && strings.Contains(value.Value, "://") && isInValues(root, value) {
					impact.Severity = fn.Warning
				}
			}
		}
	})
	// Argo CD refuses an Application whose repository its project does not list.
	if r.Is("argoproj.io", "AppProject") {
		for _, repository := range node.Items(r.Peek("spec"), "sourceRepos") {
			l.check(in(r, repository), movedCharts)
		}
	}
	if mesh.KindOf(r) == mesh.ConfigMap && strings.HasPrefix(r.Name(), injectorConfigMap) {
		l.checkText(in(r, node.Get(r.Root(), "data", "values")), hubInJSON, "each sidecar's")
	}
	l.checkText(GatewayPatch(r), imageInYAML, "a gateway's")
}

// isInValues reports whether a node is among the values that a HelmRelease or an Application gives a chart.
func isInValues(root, value *node.Node) bool {
	holds := func(n *node.Node) bool { return node.Find(n, func(n *node.Node) bool { return n == value }) != nil }
	return holds(node.Get(root, "spec", "values")) ||
		node.Find(root, func(n *node.Node) bool { return holds(node.Get(n, "helm", "valuesObject")) }) != nil
}

// IsChartOutput reports whether a resource has the labels that Istio's charts give theirs.
func IsChartOutput(r *manifest.Resource) bool {
	labels := r.Labels()
	return labels["app.kubernetes.io/part-of"] == "istio" || labels["operator.istio.io/component"] != ""
}

// followsFromValues reports whether a chart in the input rendered an image's name from its hub, which is reported in its place.
func (l locator) followsFromValues(r *manifest.Resource, image string) bool {
	return IsChartOutput(r) && slices.ContainsFunc(l.releases, func(own *release) bool {
		hub := cmp.Or(node.Text(own.ownOrGlobal("hub").Node), changes.DefaultRetiredHub)
		return own.helm != nil && own.helm.Release.Rendered && strings.HasPrefix(image, hub)
	})
}

// check returns nil if it reports nothing.
func (l locator) check(s values.Setting, move func(string) string) (impact *Impact) {
	moved := move(node.Text(s.Node))
	if moved == "" || !isUsers(s) {
		return nil
	}
	at := fn.AtSetting(s)
	if key := strings.Join([]string{at.String(), at.Resource.String(), at.Field.String(), s.Node.Value}, " "); !l.seen[key] {
		l.seen[key] = true
		impact = l.add(fn.Error, at, "Istio has retired "+s.Node.Value, "use "+moved)
		impact.fix(s, SetText, moved)
	}
	return impact
}

var (
	hubInJSON   = lazy.NewRegexp(`"hub": *"([^"]+)"`)
	imageInYAML = lazy.NewRegexp(`\bimage: *["']?([^\s"',}]+)`)
)

// checkText reads the hubs or images that a pattern finds in a string, such as the values from which the injector names each sidecar's.
func (l locator) checkText(s values.Setting, pattern lazy.Regexp, user string) {
	edited, retired := node.Text(s.Node), ""
	if !isUsers(s) {
		return
	}
	for _, found := range pattern().FindAllStringSubmatch(edited, -1) {
		if moved := Moved(found[1]); moved != "" && !l.followsFromValues(s.Resource, found[1]) {
			edited, retired = strings.ReplaceAll(edited, found[0], strings.Replace(found[0], found[1], moved, 1)), found[1]
		}
	}
	if retired != "" {
		impact := l.add(fn.Error, fn.AtSetting(s), "Istio has retired "+retired+", from which "+user+" image is pulled", "use "+Moved(retired))
		impact.fix(s, SetText, edited)
	}
}

// checkDefaultHubs only warns, since a mirror of the charts may have another default.
func (l locator) checkDefaultHubs() {
	l.minors = changes.HubRetiredByDefault
	for _, r := range l.releases {
		pullsImages := slices.Contains([]settings.Chart{settings.Istiod, settings.CNI, settings.Ztunnel}, r.chart)
		isDeclared := r.helm != nil && r.helm.Complete() && r.helm.Release.Deployer != install.Sail || r.operator != nil && r.install != nil
		if !pullsImages || !isDeclared || r.ownOrGlobal("hub").Stated() || strings.Contains(r.text("image"), "/") {
			continue
		}
		keys := []string{"global", "hub"}
		if r.chart == settings.Ztunnel {
			keys = keys[1:]
		}
		impact := l.add(fn.Warning, r.place(),
			"Istio "+l.minors.String()+" pulls its images from "+changes.DefaultRetiredHub+" by default, which is retired",
			"set "+strings.Join(keys, ".")+" to "+changes.Hub)
		impact.pin(r, node.String(changes.Hub), keys...)
		impact.Supposed = !l.minors.Has(istio.MinorIn(r.version))
	}
}
