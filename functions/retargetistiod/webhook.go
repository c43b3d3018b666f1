package retargetistiod

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	validating     = "ValidatingWebhookConfiguration"
	mutating       = "MutatingWebhookConfiguration"
	injectorSuffix = install.InjectorSuffix
	webhookEffect  = "A validator blocks every create and update of the Istio resources that it selects, and an injector every pod."
)

var webhookSymptoms = []string{
	`failed calling webhook "?[a-z.]*(validation|sidecar-injector)\.istio\.io.*service \\?"?istiod[-a-z0-9]*\\?"? not found`,
	`service \\?"istiod[-a-z0-9]*\\?" not found`,
}

var webhookMisdirected = rules.Add(fn.Rule{
	Code: "istiod-webhook-misdirected", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "An Istio webhook calls the wrong istiod.",
	Effect:   webhookEffect,
	Advice:   "Run `meshpatch run retarget-istiod`. With Helm, set `global.istioNamespace` as well as `--namespace`.",
	Symptoms: webhookSymptoms,
})

// hook is one of Istio's entries in a webhook configuration that calls a Service.
type hook struct {
	config *manifest.Resource
	entry  *node.Node
}

// istioHooks leaves out other products' webhooks, and those that call a URL.
func istioHooks(set *manifest.Set) []hook {
	return lists.FlatMap(selectMentioning(set, isWebhookConfig, "istio.io"), func(r *manifest.Resource) []hook {
		return hooksIn(r, r.Root())
	})
}

func isWebhookConfig(id manifest.Identity) bool {
	return (id.Kind == validating || id.Kind == mutating) && id.Group() == admissionGroup
}

func hooksIn(r *manifest.Resource, root *node.Node) []hook {
	var hooks []hook
	for _, entry := range node.Items(root, "webhooks") {
		h, name := hook{r, entry}, node.Text(entry, "name")
		if (strings.HasSuffix(name, "validation.istio.io") || strings.HasSuffix(name, injectorSuffix)) && node.IsMap(h.serviceNode()) {
			hooks = append(hooks, h)
		}
	}
	return hooks
}

// firstOfEach keeps one hook for each configuration and Service, so that an injector's four entries make one finding.
func firstOfEach(hooks []hook) []hook {
	return slices.CompactFunc(hooks, func(a, b hook) bool { return a.config == b.config && a.service() == b.service() })
}

func (h hook) serviceNode() *node.Node { return node.Get(h.entry, "clientConfig", "service") }

func (h hook) service() service {
	return service{node.Text(h.serviceNode(), "namespace"), node.Text(h.serviceNode(), "name")}
}

func (h hook) place() fn.Place { return fn.At(h.config, h.serviceNode()) }

func (h hook) object() object { return object{kind: h.config.Kind(), name: h.config.Name()} }

func (h hook) revision() string {
	return cmp.Or(h.config.Labels()[install.RevisionLabel], h.service().revision(), install.DefaultRevision)
}

func (h hook) isTag() bool { return isTag(h.config) }

func isTag(r *manifest.Resource) bool {
	return strings.HasPrefix(r.Name(), "istio-revision-tag-") || r.Labels()[install.TagLabel] != ""
}

func (h hook) pointAt(to service) {
	node.SetString(h.serviceNode(), "namespace", to.namespace)
	node.SetString(h.serviceNode(), "name", to.name)
}

func (t *repair) retargetWebhooks() {
	for _, h := range istioHooks(t.Set) {
		follow := t.follow
		if h.isTag() {
			// A tag is the user's choice of istiod, so it only goes along when that istiod moves.
			follow = t.movedService
		}
		if to, ok := follow(h.service()); ok {
			t.Report(webhookMisdirected, h.place(), "webhook %s calls Service %s, but istiod is %s",
				node.Text(h.entry, "name"), h.service(), to).Changed("pointed it there")
			h.pointAt(to)
		}
	}
}
