package install

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	proxyContainer     = "istio-proxy"
	networkLabel       = "topology.istio.io/network"
	dataplaneLabel     = "istio.io/dataplane-mode"
	canonicalNameLabel = "service.istio.io/canonical-name"
)

func (b *builder) gatewayName() string {
	if name := b.Values.Text("name"); name != "" || b.Release.Name == "RELEASE-NAME" {
		return cmp.Or(name, DefaultGateway)
	}
	return cmp.Or(b.Release.Name, DefaultGateway)
}

// gatewaySelector has the name, and the name without "istio-", unless the labels say otherwise.
func (b *builder) gatewaySelector() *node.Node {
	selector := node.Map()
	for _, label := range [][2]string{{"app", b.gatewayName()}, {"istio", strings.TrimPrefix(b.gatewayName(), "istio-")}} {
		if stated := b.Values.Get("labels", label[0]); stated == nil {
			node.Set(selector, label[0], b.textFrom(label[1], "name"))
		} else if node.Text(stated) != "" {
			node.Set(selector, label[0], b.textFrom(stated.Value, "labels", label[0]))
		}
	}
	return selector
}

func (b *builder) gatewayLabels() *node.Node {
	labels := b.standardLabels(b.gatewaySelector(), b.gatewayName())
	b.helmLabels(labels, b.gatewayName())
	return b.addTexts(labels, "labels")
}

func (b *builder) gatewayPodLabels() *node.Node {
	labels := b.standardLabels(b.gatewaySelector(), b.gatewayName())
	node.Set(labels, InjectLabel, node.String("true"))
	if b.isOn("revision") {
		node.Set(labels, RevisionLabel, b.value("revision"))
	}
	if istio.GatewayPodsHaveName.Has(b.Minor) {
		node.Set(labels, "app.kubernetes.io/name", node.String(b.gatewayName()))
		if b.Version != "" {
			node.Set(labels, "app.kubernetes.io/version", node.String(b.Version))
		}
	}
	if istio.GatewayPodsHaveLabels.Has(b.Minor) {
		b.setBy(b.addTexts(labels, "labels"), "labels")
	}
	if b.isOn("networkGateway") && istio.GatewayPodsHaveNetwork.Has(b.Minor) {
		node.Set(labels, networkLabel, b.value("networkGateway"))
	}
	return labels
}

func (b *builder) gateway() []*node.Node {
	env := node.List()
	if b.isOn("networkGateway") {
		node.Append(env, variable("ISTIO_META_REQUESTED_NETWORK_VIEW", b.value("networkGateway")))
	}
	ports := node.List(node.Map(text("name", "http-envoy-prom"), node.Entry("containerPort", node.Int(15090))))
	containers := node.List(node.Map(text("name", proxyContainer), text("image", "auto"), node.Entry("env", b.env(env, "env")), node.Entry("ports", ports)))
	node.Append(containers, node.Items(b.valueIfRead("additionalContainers"))...)
	account := "default"
	if b.isOn("serviceAccount", "create") {
		account = b.gatewayName()
	}
	pods := resource("apps/v1", cmp.Or(b.Values.Text("kind"), "Deployment"),
		b.metadata(b.textFrom(b.gatewayName(), "name"), b.gatewayLabels(), b.value("annotations")),
		podSpec(b.gatewaySelector(), b.gatewayPodLabels(), b.mapOf("podAnnotations"),
			text("serviceAccountName", cmp.Or(b.Values.Text("serviceAccount", "name"), account)), node.Entry("containers", containers)))
	if b.Values.Text("service", "type") == "None" {
		return []*node.Node{pods}
	}
	return []*node.Node{pods, b.gatewayService()}
}

func (b *builder) gatewayService() *node.Node {
	annotations := b.mapOf("service", "annotations")
	for key, value := range node.Fields(b.Values.Get("annotations")) {
		if node.Get(annotations, key) == nil {
			node.Set(annotations, key, b.copyOf(value))
		}
	}
	labels, ports, selector := b.gatewayLabels(), b.value("service", "ports"), b.gatewaySelector()
	if b.isOn("networkGateway") {
		node.Set(labels, networkLabel, b.value("networkGateway"))
		ports = b.networkPorts()
	}
	for key, value := range node.Fields(b.valueIfRead("service", "selectorLabels")) {
		node.Set(selector, key, value)
	}
	return resource("v1", "Service", b.metadata(b.textFrom(b.gatewayName(), "name"), labels, annotations),
		b.serviceSpec([]string{"service"}, ports, selector))
}

// networkPorts are those of an east-west gateway.
func (b *builder) networkPorts() *node.Node {
	ports := node.List(
		port("status-port", 15021, 15021), port("tls", 15443, 15443), port("tls-istiod", 15012, 15012), port("tls-webhook", 15017, 15017))
	for _, each := range node.Items(ports) {
		for _, key := range []string{"port", "targetPort"} {
			if stated := b.valueIfRead("networkGatewayPorts", node.Text(each, "name"), key); stated != nil {
				node.Set(each, key, stated)
			}
		}
	}
	return ports
}

func (b *builder) serviceSpec(keys []string, ports, selector *node.Node) node.Pair {
	var entries []node.Pair
	for _, field := range []string{"type", "loadBalancerIP", "loadBalancerSourceRanges", "externalTrafficPolicy", "externalIPs"} {
		entries = append(entries, node.Entry(field, b.valueIfRead(append(slices.Clip(keys), field)...)))
	}
	return nested("spec", append(entries, node.Entry("ports", ports), node.Entry("selector", selector))...)
}

// oldGateway gives the resources of the charts istio-ingress and istio-egress.
func (b *builder) oldGateway(key, component string) []*node.Node {
	at := func(keys ...string) []string { return append([]string{"gateways", key}, keys...) }
	name := cmp.Or(b.Values.Text(at("name")...), key)
	labels := func(more ...string) *node.Node {
		return b.addTexts(b.componentLabels(component, key, more...), at("labels")...)
	}
	selector := func() *node.Node { return b.addTexts(node.Map(), at("labels")...) }

	annotations, podLabels := b.mapOf(at("podAnnotations")...), labels(InjectLabel, "true")
	container, volumes := node.Map(text("name", proxyContainer), text("image", "auto")), node.List()
	if template := b.value(at("injectionTemplate")...); template != nil {
		node.Set(annotations, "inject.istio.io/templates", template)
		if b.suffix() == "" {
			node.Delete(podLabels, RevisionLabel)
		}
		if istio.InjectedGatewayHasName.Has(b.Minor) {
			node.Set(podLabels, canonicalNameLabel, node.String(name))
		}
	} else {
		podLabels = labels(InjectLabel, "false", canonicalNameLabel, name)
		node.Set(container, "image", b.image("proxyv2", at("hub"), []string{"global", "proxy", "image"}, at("tag")))
		node.Set(container, "args", node.Strings("proxy", "router"))
		if istio.OldGatewayLeavesAmbient.Has(b.Minor) {
			node.Set(podLabels, dataplaneLabel, node.String("none"))
		}
		items := node.List()
		for _, field := range []string{"labels", "annotations"} {
			node.Append(items, node.Map(text("path", field), nested("fieldRef", text("fieldPath", "metadata."+field))))
		}
		node.Append(volumes, node.Map(text("name", "podinfo"), nested("downwardAPI", node.Entry("items", items))))
	}
	if b.Namespace == DefaultNamespace {
		for _, label := range [][2]string{{"heritage", "Tiller"}, {"release", "istio"}, {"chart", "gateways"}} {
			node.Set(podLabels, label[0], node.String(label[1]))
		}
	}
	node.Set(container, "env", b.env(node.List(), at("env")...))
	metadata := func(annotations *node.Node) *node.Node {
		return b.metadata(b.textFrom(name, at("name")...), labels("release", b.Release.Name), annotations)
	}
	roots := []*node.Node{resource("apps/v1", "Deployment", metadata(nil), podSpec(selector(), podLabels, annotations,
		text("serviceAccountName", name+"-service-account"), node.Entry("containers", node.List(container)), node.Entry("volumes", volumes)))}
	if !b.isOn(at("customService")...) {
		serviceAnnotations := b.setBy(b.addTexts(node.Map(), at("serviceAnnotations")...), at("serviceAnnotations")...)
		roots = append(roots, resource("v1", "Service", metadata(serviceAnnotations), b.serviceSpec(at(), b.value(at("ports")...), selector())))
	}
	return roots
}
