package generator

import (
	"slices"
	"testing"

	"istio.io/istio/pilot/pkg/features"
	"istio.io/istio/pkg/env"
)

func TestEachFlagIsIstiosOwnAndIsReset(t *testing.T) {
	registered := env.VarDescriptions()
	for name := range boolFlags {
		if !slices.ContainsFunc(registered, func(v env.Var) bool { return v.Name == name }) {
			t.Errorf("Istio has no flag %s", name)
		}
	}
	setFlags(map[string]string{ambientFlag: "true", "PILOT_ENABLE_SENDING_HBONE": "false", "PILOT_ENABLE_ALPHA_GATEWAY_API": "1"})
	if !features.EnableAmbientWaypoints || features.EnableHBONESend || !features.EnableAlphaGatewayAPI {
		t.Error("the flags were not set")
	}
	setFlags(nil)
	if features.EnableAmbientWaypoints || features.EnableAlphaGatewayAPI {
		t.Error("the flags were not reset")
	}
}
