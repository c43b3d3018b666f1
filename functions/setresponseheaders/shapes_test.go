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
	for input, want := range map[string]string{
		istio + named + "spec: [a]":                                                       "spec is a list, not a map",
		istio + named + "spec: {hosts: a, http: [{}]}":                                    "hosts is a single value, not a list",
		istio + named + "spec: {hosts: [a], http: {}}":                                    "is a map, not a list",
		istio + named + "spec: {hosts: [a], http: [{delegate: b}]}":                       "delegate is a single value, not a map",
		istio + "metadata: {name: a, ownerReferences: {controller: true}}\n" + routes:     "ownerReferences is a map, not a list",
		istio + "metadata: {name: a, ownerReferences: [{controller: 'true'}]}\n" + routes: "controller is not true or false",
		istio + owned + "spec: {hosts: [a], gateways: g, http: [{}]}":                     "gateways is a single value, not a list",
		istio + owned + "spec: {hosts: [a], gateways: [g], http: [{match: {uri: {}}}]}":   "match is a map, not a list",
		istio + owned + "spec: {hosts: [a], gateways: [g], http: [{match: [{uri: /a}]}]}": "uri is a single value, not a map",
		istio + named + "spec: {http: [{route: [{}]}]}\n---\n" +
			istio + "metadata: {name: b}\nspec: {hosts: [a], http: [{delegate: {name: [a]}}]}": "name is a list, not a single value",
		gateway + named + "spec: {rules: [{filters: [ResponseHeaderModifier]}]}": "not a map",
		gateway + named + "spec: {rules: [{filters: [{type: [a]}]}]}":            "type is a list, not a single value",
		gateway + owned + "spec: {hostnames: [a], parentRefs: [g], rules: [{}]}": "this item is a single value, not a map",
		service + "spec: {traffic: {tag: a}}\n" + domain + "data: {x.io: ''}":    "traffic is a map, not a list",
		service + domain + "data: {x.io: {selector: {a: b}}}":                    "x.io is a map, not a single value",
	} {
		result := fntest.Run(t, Definition, "set: {a: b}\ntargets: [{name: a}]", edgetest.Stream(edgetest.Gateway, input))
		if !slices.Contains(result.Codes(), "field-malformed") || !strings.Contains(result.Text(), want) {
			t.Errorf("%s\nwant field-malformed with %q, got\n%s", input, want, result.Text())
		}
	}
}
