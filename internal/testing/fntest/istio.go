package fntest

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	extensions "istio.io/api/extensions/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"
	telemetry "istio.io/api/telemetry/v1alpha1"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var istioSpecs = map[string]proto.Message{
	"EnvoyFilter":           &networking.EnvoyFilter{},
	"VirtualService":        &networking.VirtualService{},
	"Gateway":               &networking.Gateway{},
	"DestinationRule":       &networking.DestinationRule{},
	"ServiceEntry":          &networking.ServiceEntry{},
	"Sidecar":               &networking.Sidecar{},
	"AuthorizationPolicy":   &security.AuthorizationPolicy{},
	"RequestAuthentication": &security.RequestAuthentication{},
	"WasmPlugin":            &extensions.WasmPlugin{},
	"TrafficExtension":      &extensions.TrafficExtension{},
	"Telemetry":             &telemetry.Telemetry{},
	"PeerAuthentication":    &security.PeerAuthentication{},
}

// DecodesStrictly fails unless each Istio resource that is new or changed in output fits Istio's own types.
// It uses protojson, because Istio's UnmarshalJSON ignores unknown fields.
func DecodesStrictly(t testing.TB, input, output string) {
	t.Helper()
	before := Load(t, input).All()
	for _, r := range Load(t, output).All() {
		spec, known := istioSpecs[r.Kind()]
		if !known || !strings.HasSuffix(r.Identity().Group(), ".istio.io") || node.IsNull(node.Get(r.Root(), "spec")) ||
			slices.ContainsFunc(before, func(old *manifest.Resource) bool {
				return old.Identity() == r.Identity() && node.Equal(old.Root(), r.Root())
			}) {
			continue
		}
		if err := protojson.Unmarshal([]byte(node.JSON(node.Get(r.Root(), "spec"))), spec.ProtoReflect().New().Interface()); err != nil {
			t.Errorf("%s does not fit Istio's types: %v", r, err)
		}
	}
}
