package install

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const (
	// InjectorSuffix ends the name of each of an injector's webhooks.
	InjectorSuffix = "sidecar-injector.istio.io"
	// InjectionLabel asks, on a namespace, for the default revision.
	InjectionLabel = "istio-injection"
	// DefaultValidator is the configuration that validates resources without a revision.
	DefaultValidator = "istiod-default-validator"
	// InjectLabel asks, on a pod, for a sidecar or for none.
	InjectLabel = "sidecar.istio.io/inject"

	admissionAPI = "admissionregistration.k8s.io/v1"
)

// SystemNamespaces are never injected: IgnoredNamespaces in istio/istio's pkg/kube/inject/initializer.go.
var SystemNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

// Injector is one of the webhooks by which a revision or a tag takes pods.
type Injector struct {
	Name                              string
	NamespaceSelector, ObjectSelector *node.Node
}

// InjectorsOf returns the webhooks for pods that name a revision or a tag.
func InjectorsOf(revision string) []Injector {
	named := func() *node.Node { return requirement(RevisionLabel, "In", revision) }
	return []Injector{
		{"rev.namespace." + InjectorSuffix, selector(named(), absent(InjectionLabel)), selector(notDisabled())},
		{"rev.object." + InjectorSuffix, selector(absent(RevisionLabel), absent(InjectionLabel)), selector(notDisabled(), named())},
	}
}

// DefaultInjectors returns the further webhooks of the default revision or tag.
func DefaultInjectors() []Injector {
	return []Injector{
		{"namespace." + InjectorSuffix, selector(requirement(InjectionLabel, "In", "enabled")), selector(notDisabled())},
		{
			"object." + InjectorSuffix,
			selector(absent(InjectionLabel), absent(RevisionLabel)), selector(requirement(InjectLabel, "In", "true"), absent(RevisionLabel)),
		},
	}
}

func autoInjector() Injector {
	return Injector{
		"auto." + InjectorSuffix,
		selector(absent(InjectionLabel), absent(RevisionLabel), requirement("kubernetes.io/metadata.name", "NotIn", SystemNamespaces...)),
		selector(absent(InjectLabel), absent(RevisionLabel)),
	}
}

func selector(requirements ...*node.Node) *node.Node {
	return node.Map(node.Entry("matchExpressions", node.List(requirements...)))
}

func requirement(key, operator string, among ...string) *node.Node {
	return node.Map(text("key", key), text("operator", operator), node.Entry("values", node.Strings(among...)))
}

func absent(key string) *node.Node {
	return node.Map(text("key", key), text("operator", "DoesNotExist"))
}

func notDisabled() *node.Node { return requirement(InjectLabel, "NotIn", "false") }

func (b *builder) injectors() []*node.Node {
	if b.isOn("global", "operatorManageWebhooks") {
		return nil
	}
	roots := []*node.Node{b.injector("istio-sidecar-injector"+b.suffix(), b.Revision(), b.suffix() == "")}
	for _, tag := range node.Items(b.Values.Get("revisionTags")) {
		root := b.injector("istio-revision-tag-"+tag.Value, tag.Value, tag.Value == DefaultRevision)
		node.Set(node.Get(root, "metadata", "labels"), TagLabel, b.copyOf(tag))
		roots = append(roots, root)
	}
	return roots
}

func (b *builder) injector(name, revision string, isDefault bool) *node.Node {
	injectors := InjectorsOf(revision)
	if isDefault {
		injectors = append(injectors, DefaultInjectors()...)
		if b.isOn("sidecarInjectorWebhook", "enableNamespacesByDefault") {
			injectors = append(injectors, autoInjector())
		}
	}
	if b.Namespace != DefaultNamespace {
		name += "-" + b.Namespace
	}
	hooks := node.List()
	for _, injector := range injectors {
		service := node.Map(node.Entry("name", b.revisioned(Istiod)), text("namespace", b.Namespace),
			text("path", cmp.Or(b.Values.Text("istiodRemote", "injectionPath"), "/inject")), node.Entry("port", node.Int(443)))
		node.Append(hooks, node.Map(
			text("name", injector.Name),
			clientConfig(service, b.value("istiodRemote", "injectionURL"), b.value("istiodRemote", "injectionCABundle")),
			rules([]string{"CREATE"}, []string{""}, "v1", "pods"),
			text("failurePolicy", "Fail"),
			node.Entry("namespaceSelector", injector.NamespaceSelector), node.Entry("objectSelector", injector.ObjectSelector)))
	}
	metadata := node.Map(text("name", name), node.Entry("labels", b.pilotLabels("app", "sidecar-injector")))
	return resource(admissionAPI, "MutatingWebhookConfiguration", metadata, node.Entry("webhooks", hooks))
}

func clientConfig(service, url, caBundle *node.Node) node.Pair {
	if url != nil {
		service = nil
	}
	return nested("clientConfig", node.Entry("service", service), node.Entry("url", url), node.Entry("caBundle", caBundle))
}

func rules(operations, groups []string, version, resources string) node.Pair {
	return node.Entry("rules", node.List(node.Map(
		node.Entry("operations", node.Strings(operations...)), node.Entry("apiGroups", node.Strings(groups...)),
		node.Entry("apiVersions", node.Strings(version)), node.Entry("resources", node.Strings(resources)))))
}

// revisionValidator gives none for the Sail operator, which no applier competes with.
func (b *builder) revisionValidator() []*node.Node {
	if !b.isOn("global", "configValidation") || b.Release.Deployer == Sail {
		return nil
	}
	name := "istio-validator" + b.suffix() + "-" + b.istioNamespace()
	root := b.validator(name, "rev.validation.istio.io", b.textFrom(b.Revision(), "revision"), b.revisioned(Istiod))
	node.Set(node.Items(root, "webhooks")[0], "objectSelector", selector(requirement(RevisionLabel, "In", b.Revision())))
	return []*node.Node{root}
}

func (b *builder) defaultValidator() []*node.Node {
	revision := b.value("defaultRevision")
	if revision == nil || b.Values.Text("global", "resourceScope") == "namespace" {
		return nil
	}
	service := b.textFrom(Revisioned(Istiod, revision.Value), "defaultRevision")
	return []*node.Node{b.validator(DefaultValidator, "validation.istio.io", revision, service)}
}

func (b *builder) validator(name, hookName string, revision, serviceName *node.Node) *node.Node {
	namespace := b.setBy(b.textFrom(b.istioNamespace(), "global", "istioNamespace"), "global", "istioNamespace")
	service := node.Map(node.Entry("name", serviceName), node.Entry("namespace", namespace), text("path", "/validate"))
	groups := []string{"security.istio.io", "networking.istio.io", "telemetry.istio.io", "extensions.istio.io"}
	hook := node.Map(
		text("name", hookName),
		clientConfig(service, b.value("base", "validationURL"), b.valueIfRead("base", "validationCABundle")),
		rules([]string{"CREATE", "UPDATE"}, groups, "*", "*"),
		node.Entry("failurePolicy", b.failurePolicy()))
	labels := node.Map(text("app", Istiod), text("release", b.Release.Name), text("istio", Istiod), node.Entry(RevisionLabel, revision))
	metadata := node.Map(text("name", name), node.Entry("labels", b.standardLabels(labels, Istiod)))
	return resource(admissionAPI, "ValidatingWebhookConfiguration", metadata, node.Entry("webhooks", node.List(hook)))
}

// valueIfRead is value for keys that only some minors' charts read.
func (b *builder) valueIfRead(keys ...string) *node.Node {
	if !b.Name.Reads(keys...).Has(b.Minor) {
		return nil
	}
	return b.value(keys...)
}

// failurePolicy is what each sync after the first ships, or nil.
func (b *builder) failurePolicy() *node.Node {
	keys := []string{"base", "validationFailurePolicy"}
	upgrades := b.Release.Deployer == values.Flux || b.Release.Deployer == values.Helmfile
	switch stated := b.valueIfRead(keys...); {
	case b.valueIfRead("base", "validationCABundle") != nil:
		return node.String("Fail")
	case stated != nil:
		return stated
	case upgrades && istio.UpgradeKeepsFailurePolicy.Has(b.Minor):
		return nil
	case b.Name.Reads(keys...).Has(b.Minor):
		return b.setBy(node.String("Ignore"), keys...)
	}
	return node.String("Ignore")
}
