package install

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// TagLabel holds the tag on a revision tag's webhook configuration and Service.
const TagLabel = "istio.io/tag"

func (b *builder) istiod() []*node.Node {
	scope := cmp.Or(b.Values.Text("global", "resourceScope"), "all")
	local := !b.isOn("istiodRemote", "enabled") || b.isOn("istiodRemote", "enabledLocalInjectorIstiod")
	var roots []*node.Node
	if scope != "cluster" {
		if local {
			roots = append(roots, b.istiodDeployment(), b.istiodService(b.revisioned(Istiod), b.pilotLabels("app", Istiod, "istio", "pilot")))
		}
		if b.isOn(b.Pilot("configMap")...) {
			roots = append(roots, b.meshConfigMap())
		}
		for _, tag := range node.Texts(b.Values.Get("revisionTags")) {
			if istio.TagsHaveServices.Has(b.Minor) {
				labels := b.pilotLabels("app", Istiod, "istio", "pilot", TagLabel, tag)
				roots = append(roots, b.istiodService(node.String("istiod-revision-tag-"+tag), labels))
			}
		}
	}
	if scope != "namespace" {
		roots = append(roots, b.injectors()...)
		if local || b.isOn("global", "configCluster") {
			roots = append(roots, b.revisionValidator()...)
		}
	}
	return roots
}

// suffix follows the names of a revision's resources. Unlike the label, it tells the revision "default" from none.
func (b *builder) suffix() string {
	if revision := b.Values.Text("revision"); revision != "" {
		return "-" + revision
	}
	return ""
}

func (b *builder) revisioned(base string) *node.Node { return b.textFrom(base+b.suffix(), "revision") }

// componentLabels takes pairs of further keys and values.
func (b *builder) componentLabels(component, name string, more ...string) *node.Node {
	labels := node.Map(
		node.Entry(RevisionLabel, b.setBy(b.textFrom(b.Revision(), "revision"), "revision")),
		text("install.operator.istio.io/owning-resource", cmp.Or(b.Values.Text("ownerName"), "unknown")),
		text("operator.istio.io/component", component))
	for i := 0; i < len(more); i += 2 {
		node.Set(labels, more[i], node.String(more[i+1]))
	}
	return b.standardLabels(labels, name)
}

func (b *builder) pilotLabels(more ...string) *node.Node {
	return b.componentLabels("Pilot", Istiod, append(more, "release", b.Release.Name)...)
}

func (b *builder) istiodSelector() *node.Node {
	if b.suffix() == "" {
		return node.Map(text("app", Istiod), text("istio", "pilot"))
	}
	return node.Map(text("app", Istiod), node.Entry(RevisionLabel, b.value("revision")))
}

func (b *builder) istiodDeployment() *node.Node {
	role, selector := Istiod, b.istiodSelector()
	if b.suffix() == "" {
		role = "pilot"
		node.Delete(selector, "app")
	}
	podLabels := b.addTexts(b.componentLabels("Pilot", Istiod, "app", Istiod, "istio", role, InjectLabel, "false"), b.Pilot("podLabels")...)
	if istio.IstiodLeavesAmbient.Has(b.Minor) {
		node.Set(podLabels, dataplaneLabel, node.String("none"))
	}
	args := node.List(node.String(discovery), node.String("--domain"),
		cmp.Or(b.value("global", "proxy", "clusterDomain"), node.String(DefaultDomain)))
	node.Append(args, node.Items(b.copyOf(b.Values.Get(b.Pilot("extraContainerArgs")...)))...)
	env := node.List(variable("REVISION", b.setBy(b.textFrom(b.Revision(), "revision"), "revision")))
	container := node.Map(
		text("name", discovery),
		node.Entry("image", b.image("pilot", b.Pilot("hub"), b.Pilot("image"), b.Pilot("tag"))),
		node.Entry("args", args),
		node.Entry("env", b.env(env, b.Pilot("env")...)))
	labels := b.addTexts(b.pilotLabels("app", Istiod, "istio", "pilot"), b.Pilot("deploymentLabels")...)
	return resource("apps/v1", "Deployment", b.metadata(b.revisioned(Istiod), labels, nil),
		podSpec(selector, podLabels, b.mapOf(b.Pilot("podAnnotations")...),
			node.Entry("serviceAccountName", b.revisioned(Istiod)), node.Entry("containers", node.List(container))))
}

func port(name string, number, target int) *node.Node {
	return node.Map(text("name", name), node.Entry("port", node.Int(number)), node.Entry("targetPort", node.Int(target)))
}

func (b *builder) istiodService(name, labels *node.Node) *node.Node {
	ports := node.List(
		port("grpc-xds", 15010, 15010), port("https-dns", 15012, 15012), port("https-webhook", 443, 15017), port("http-monitoring", 15014, 15014))
	return resource("v1", "Service", b.metadata(name, labels, b.value(b.Pilot("serviceAnnotations")...)),
		nested("spec", node.Entry("ports", ports), node.Entry("selector", b.istiodSelector())))
}

// meshDefaults returns what the chart builds from other values, to lay meshConfig over.
func (b *builder) meshDefaults() *node.Node {
	host := Istiod + b.suffix()
	if b.isOn("global", "remotePilotAddress") {
		host = Istiod
		if b.isOn("istiodRemote", "enabled") && b.isOn("istiodRemote", "enabledLocalInjectorIstiod") {
			host = "istiod-remote"
		}
	}
	proxy := node.Map(text("discoveryAddress", host+"."+b.Namespace+".svc:15012"))
	if id := b.Values.Text("global", "meshID"); id != "" {
		node.Set(proxy, "meshId", node.String(id))
	}
	if variant := cmp.Or(b.Values.Text("global", "proxy", "variant"), b.Values.Text("global", "variant")); variant != "" {
		node.Set(proxy, "image", node.Map(text("imageType", variant)))
	}
	defaults := node.Map(text("trustDomain", DefaultDomain), node.Entry("defaultConfig", proxy))
	if istio.RootFollowsIstioNamespace.Has(b.Minor) {
		node.Set(defaults, "rootNamespace", node.String(b.istioNamespace()))
	}
	stats := b.isOn("telemetry", "enabled") && b.isOn("telemetry", "v2", "enabled") && b.isOn("telemetry", "v2", "prometheus", "enabled")
	if stats && istio.ChartSetsDefaultProviders.Has(b.Minor) && b.value("meshConfig", "defaultProviders") == nil {
		node.Set(defaults, "defaultProviders", node.Map(node.Entry("metrics", node.Strings("prometheus"))))
	}
	return defaults
}

func (b *builder) istioNamespace() string {
	return cmp.Or(b.Values.Text("global", "istioNamespace"), DefaultNamespace)
}

func (b *builder) meshConfigMap() *node.Node {
	own := b.copyOf(b.Values.Get("meshConfig"))
	config := values.Merge([]values.Layer{{Root: b.meshDefaults()}, {Root: own}})
	written, _ := manifest.EditText("", func(root *node.Node) error { // Any tree can be written as new text.
		root.Content = config.Get().Content
		return nil
	})
	if parsed, err := manifest.ParseText(written); err == nil {
		b.placeLines(parsed, config.Get(), config, 0)
	}
	mesh := b.textFrom(written, "meshConfig")
	b.fields[mesh] = Field{Keys: []string{"meshConfig"}, Text: true}
	data := node.Map(node.Entry("mesh", mesh))
	return resource("v1", "ConfigMap", b.metadata(b.revisioned(configMapName), b.pilotLabels(), nil), node.Entry("data", data))
}

// placeLines walks the mesh config's text beside the tree that it was written from.
func (b *builder) placeLines(parsed, merged *node.Node, config *values.Values, line int) {
	if setting := b.settings[config.SettingOf(merged).Node]; setting.Stated() && line > 0 {
		b.textPlaces[line] = setting
	}
	for key, value := range node.Fields(parsed) {
		b.placeLines(value, node.Get(merged, key), config, node.Key(parsed, key).Line)
	}
	for i, item := range node.Items(parsed) {
		b.placeLines(item, node.Items(merged)[i], config, item.Line)
	}
}
