package retargetistiod

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCanaryGuards(t *testing.T) {
	const (
		all      = "{from: old, istiod: {revision: new}}"
		shop     = "{from: old, istiod: {revision: new}, namespaces: [shop]}"
		switched = "istiod-revision-switched"
	)
	both := istiodService("istio-system", "istiod-old") + istiodService("istio-system", "istiod-new")
	labelled := func(apiVersion, kind, metadata, labels, body string) string {
		return "---\napiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {" + metadata + ", labels: {" + labels + "}}\n" + body + "\n"
	}
	namespace := func(labels string) string { return labelled("v1", "Namespace", "name: shop", labels, "") }
	policy := func(metadata, revision string) string {
		return labelled("security.istio.io/v1", "AuthorizationPolicy", metadata, "istio.io/rev: "+revision, "spec: {}")
	}
	old := namespace("istio.io/rev: old")
	for name, c := range map[string]struct{ spec, input, want string }{
		"policy of the old revision": {all, both + policy("name: a, namespace: shop", "old"), "istiod-config-unread"},
		"with its copy":              {all, both + policy("name: a, namespace: shop", "old") + policy("name: a-new, namespace: shop", "new"), ""},
		"with another policy":        {all, both + policy("name: a, namespace: shop", "old") + policy("name: b, namespace: shop", "new"), "istiod-config-unread"},
		"in a namespace that stays":  {shop, both + old + policy("name: a, namespace: other", "old"), switched},
		"in the root namespace":      {shop, both + namespace("") + policy("name: a, namespace: istio-system", "old"), "istiod-config-unread"},
		"selector with the revision": {all, both + labelled("apps/v1", "Deployment", "name: a", "", "spec: {selector: {matchLabels: {istio.io/rev: old}}}"), "istiod-move-refused"},
		"NetworkPolicy": {all, both + labelled("networking.k8s.io/v1", "NetworkPolicy", "name: a", "",
			"spec: {ingress: [{from: [{namespaceSelector: {matchLabels: {istio.io/rev: old}}}]}]}"), "istiod-revision-remains"},
		"tag":                   {all, both + labelled(admissionGroup+"/v1", mutating, "name: istio-revision-tag-stable", "istio.io/rev: old", ""), "istiod-revision-remains"},
		"istio-injection wins":  {all, both + namespace("istio.io/rev: old, istio-injection: enabled"), "istiod-revision-remains"},
		"misspelt namespace":    {strings.Replace(shop, "shop", "shpo", 1), both + old, "target-missing"},
		"Namespace is not here": {shop, both + labelled("v1", "Service", "name: a, namespace: shop", "", ""), "istiod-revision-remains"},
		"no new istiod":         {shop, istiodService("istio-system", "istiod-old") + old, "target-missing"},
		"namespaces alone":      {strings.Replace(shop, "new", "new, namespace: mesh", 1), old, switched},
	} {
		t.Run(name, func(t *testing.T) { wantCodes(t, fntest.Run(t, Definition, c.spec, c.input), c.want) })
	}
}
