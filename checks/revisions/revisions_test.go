package revisions

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func doc(apiVersion, kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", apiVersion, kind, metadata, spec)
}

func sail(kind, name, spec string) string {
	return doc("sailoperator.io/v1", kind, "name: "+name, spec)
}

func namespace(labels string) string {
	return doc("v1", "Namespace", "name: shop, labels: {"+labels+"}", "")
}

func pods(labels string) string {
	return doc("apps/v1", "Deployment", "name: web, namespace: shop", "template: {metadata: {labels: {"+labels+"}}}")
}

func apiGateway(class, labels string) string {
	return doc("gateway.networking.k8s.io/v1", "Gateway", "name: door, namespace: shop, labels: {"+labels+"}", "gatewayClassName: "+class)
}

type cases map[string]struct{ input, want string }

func (all cases) run(t *testing.T, rule *fn.Rule) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			got := fntest.Check(t, Check, c.input, fn.CheckOptions{})
			if c.want == "" && len(got.Findings) == 0 && got.Err == nil {
				return
			}
			if len(got.Findings) != 1 || got.Findings[0].Rule != rule || c.want == "" || !strings.Contains(got.Text(), c.want) {
				t.Errorf("got %v %s, want %q", got.Err, got.Text(), c.want)
			}
		})
	}
}

func TestUnservedRevision(t *testing.T) {
	blue := sail("Istio", "blue", "version: v1.24.2")
	tag := func(name string) string {
		return sail("IstioRevisionTag", name, "targetRef: {kind: Istio, name: blue}")
	}
	rendered := doc("apps/v1", "Deployment", "name: istiod-blue, labels: {istio.io/rev: blue}",
		"template: {spec: {containers: [{name: discovery, image: 'pilot:1.24.2'}]}}")
	const enabled = "istio-injection: enabled"
	cases{
		"no default tag":              {blue + namespace(enabled), "get no sidecar, because no istiod has the revision or tag default"},
		"a default tag":               {blue + tag("default") + namespace(enabled) + apiGateway("istio", ""), ""},
		"istio-injection wins":        {blue + namespace(enabled+", istio.io/rev: blue"), "revision or tag default"},
		"injection is off":            {blue + namespace("istio-injection: disabled, istio.io/rev: red"), ""},
		"misspelt tag":                {blue + tag("stable") + namespace("istio.io/rev: stabel"), `"stable"`},
		"pods":                        {blue + pods("istio.io/rev: red"), "no proxy is injected"},
		"the namespace's label wins":  {blue + namespace("istio.io/rev: blue") + pods("istio.io/rev: red"), ""},
		"pods that ask for any":       {blue + namespace("") + pods("sidecar.istio.io/inject: 'true'"), "revision or tag default"},
		"a namespace out of sight":    {blue + pods("sidecar.istio.io/inject: 'true'") + apiGateway("istio", ""), ""},
		"a Gateway without a label":   {blue + namespace("") + apiGateway("istio", ""), "never deployed"},
		"another controller's":        {blue + namespace("") + apiGateway("cilium", ""), ""},
		"the default validator's":     {sail("Istio", "blue", "version: v1.28.0") + namespace("") + apiGateway("istio", ""), ""},
		"a policy":                    {blue + doc("security.istio.io/v1", "AuthorizationPolicy", "name: a, labels: {istio.io/rev: red}", ""), "no effect"},
		"istioctl may have set a tag": {rendered + namespace(enabled), ""},
		"named after the version": {
			sail("Istio", "default", "version: v1.24.2, updateStrategy: {type: RevisionBased}") + namespace(enabled), "only default-v1-24-2",
		},
	}.run(t, unserved)
}

func TestVersionSkew(t *testing.T) {
	istiod := sail("Istio", "default", "version: v1.28.0")
	cases{
		"cni one ahead":          {istiod + sail("IstioCNI", "default", "version: v1.29.1"), ""},
		"cni two behind":         {istiod + sail("IstioCNI", "default", "version: v1.26.1"), "cni is at 1.26.1, and istiod at 1.28"},
		"ztunnel ahead":          {istiod + sail("ZTunnel", "default", "version: v1.29.1"), "ztunnel is at 1.29.1"},
		"ztunnel with a canary":  {istiod + sail("Istio", "canary", "version: v1.29.1") + sail("ZTunnel", "default", "version: v1.29.1"), ""},
		"istiod's is not stated": {sail("Istio", "default", "") + sail("ZTunnel", "default", "version: v1.24.1"), ""},
	}.run(t, skewed)
}
