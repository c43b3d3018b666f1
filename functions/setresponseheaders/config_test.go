package setresponseheaders

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestBadConfigsNameTheirFault(t *testing.T) {
	const ok = "set: {a: b}\n"
	for spec, want := range map[string]string{
		"{}":                     "at least one header",
		"set: {Host: a}":         "reserve host",
		"remove: [':status']":    "reserve host",
		"set: {'a b': c}":        `holds ' '`,
		"add: {größe: c}":        `holds 'ö'`,
		"remove: [Date]":         "cannot be removed",
		"set: {Connection: a}":   "Envoy's to write",
		"set: {a: ''}":           "empty",
		`set: {a: "b\nc: d"}`:    "line break",
		`set: {a: "b\rc"}`:       "line break",
		`set: {a: "b\0"}`:        "control character",
		`set: {a: " b"}`:         "white space",
		"set: {a: b, A: c}":      "also in set",
		ok + "remove: [A]":       "also in set",
		ok + "hosts: ['a.*']":    "not a host name",
		ok + "hosts: [http://a]": "leave the scheme out",
		ok + "hosts: ['a/b?c']":  "query",
		ok + "pathPrefix: v1":    "start with a slash",
		ok + "pathPrefix: /v1/*": "no wildcard",
		ok + "pathPrefix: /é":    "percent-encoded",

		"setIfAbsent: {a: b}":                                   "gateways=all",
		ok + "gateways: [public]":                               "NAMESPACE/NAME",
		ok + "gateways: [all]\ngateway: {name: a}":              "keep one of them",
		ok + "version: latest":                                  "not an Istio version",
		ok + "targets: [{kind: Ingress}]":                       "Ingress",
		ok + "targets: [{kind: InferenceService, routes: [a]}]": "have no names",
		ok + "gateway: {namespace: Edge}":                       "not a valid namespace",
		ok + "gateway: {selector: {app: '*'}}":                  "not a valid label",
		"set: {a: '" + strings.Repeat("%", 8193) + "'}":         "16384",
	} {
		if err := fntest.Run(t, Definition, spec, edgetest.Gateway).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want an error with %q", spec, err, want)
		}
	}
}
