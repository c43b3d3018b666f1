package setresponseheaders

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const experimentalCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httproutes.gateway.networking.k8s.io
  annotations: {gateway.networking.k8s.io/bundle-version: v1.5.1, gateway.networking.k8s.io/channel: experimental}
`

func TestHTTPRoutesHeedTheVersions(t *testing.T) {
	for _, c := range []struct{ spec, more, want string }{
		{"set: {a: b}", istiod("1.16.7", "istio-system"), "headers-route-unsupported"},
		{"set: {a: b}\nversion: 1.16-1.20", "", "headers-route-unsupported"},
		{"set: {a: b}", istiod("1.17.0", "istio-system"), "headers-edited"},
		{"set: {a: größe}", experimentalCRD, "headers-route-unsupported"},
		{"set: {a: 'b  c'}", experimentalCRD, "headers-route-unsupported"},
		{"set: {a: b c}", experimentalCRD, "headers-edited"},
		{"set: {a: größe}", strings.Replace(experimentalCRD, "experimental", "standard", 1), "headers-edited"},
	} {
		if result := fntest.Run(t, Definition, c.spec, edgetest.Stream(httpRoute(""), c.more)); result.Codes()[0] != c.want {
			t.Errorf("%q: want %s, got\n%s", c.spec, c.want, result.Text())
		}
	}
}
