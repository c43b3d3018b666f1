package setresponseheaders

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAFieldOfTheWrongTypeIsReported(t *testing.T) {
	const (
		istio   = "apiVersion: networking.istio.io/v1\nkind: VirtualService\n"
		gateway = "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\n"
		named   = "metadata: {name: a, namespace: a}\n"
		owned   = "metadata: {name: a, namespace: a, ownerReferences: [{kind: Job, controller: true}]}\n"
		service = "apiVersion: serving.knative.dev/v1\nkind: Service\n" + named
		domain  = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-domain}\n"
		routes  = "spec: {hosts: [a], http: [{}]}"
	)
	for _, input := range []string{
		istio + named + "spec: [a]",
		istio + named + "spec: {hosts: a, http: [{}]}",
		istio + named + "spec: {hosts: [a], http: {}}",
		istio + named + "spec: {hosts: [a], http: [{delegate: b}]}",
		istio + "metadata: {name: a, ownerReferences: {controller: true}}\n" + routes,
		istio + "metadata: {name: a, ownerReferences: [{controller: 'true'}]}\n" + routes,
		istio + owned + "spec: {hosts: [a], gateways: g, http: [{}]}",
		istio + owned + "spec: {hosts: [a], gateways: [g], http: [{match: {uri: {}}}]}",
		istio + owned + "spec: {hosts: [a], gateways: [g], http: [{match: [{uri: /a}]}]}",
		istio + named + "spec: {http: [{route: [{}]}]}\n---\n" +
			istio + "metadata: {name: b}\nspec: {hosts: [a], http: [{delegate: {name: [a]}}]}",
		gateway + named + "spec: {rules: [{filters: [ResponseHeaderModifier]}]}",
		gateway + named + "spec: {rules: [{filters: [{type: [a]}]}]}",
		gateway + owned + "spec: {hostnames: [a], parentRefs: [g], rules: [{}]}",
		service + "spec: {traffic: {tag: a}}\n" + domain + "data: {x.io: ''}",
		service + domain + "data: {x.io: {selector: {a: b}}}",
	} {
		result := fntest.Run(t, Definition, "set: {a: b}\ntargets: [{name: a}]", edgetest.Stream(edgetest.Gateway, input))
		if !slices.Contains(result.Codes(), "field-malformed") {
			t.Errorf("%s\nwant field-malformed, got\n%s", input, result.Text())
		}
	}
}

func TestASettingOfTheWrongTypeIsReported(t *testing.T) {
	const (
		service   = "apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: a, namespace: a}"
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-"
		domain    = configMap + "domain}\ndata: {x.io: ''}\n---\n"
	)
	for input, want := range map[string]string{
		configMap + "domain}\ndata: {x.io: 'selector: [a]'}":                "the key x.io of ConfigMap config-domain is not valid",
		domain + configMap + "istio}\ndata: {external-gateways: 'name: a'}": "the key external-gateways of ConfigMap config-istio is not valid",
	} {
		result := fntest.Run(t, Definition, "set: {a: b}\ntargets: [{name: a}]", edgetest.Stream(edgetest.Gateway, service, input))
		if !result.Failed() || !strings.Contains(result.Text(), want) {
			t.Errorf("want %q, got\n%s", want, result.Text())
		}
	}
}
