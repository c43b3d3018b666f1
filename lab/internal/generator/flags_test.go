package generator

import (
	"flag"
	"slices"
	"testing"
	"time"

	"istio.io/istio/pilot/pkg/features"
	"istio.io/istio/pkg/env"
)

func TestEachFlagIsIstiosOwnAndIsReset(t *testing.T) {
	registered := env.VarDescriptions()
	istiodFlags().VisitAll(func(f *flag.Flag) {
		if !slices.ContainsFunc(registered, func(v env.Var) bool { return v.Name == f.Name }) {
			t.Errorf("Istio has no flag %s", f.Name)
		}
	})
	setFlags(map[string]string{ambientFlag: "true", "PILOT_ENABLE_SENDING_HBONE": "false", "PILOT_ENABLE_ALPHA_GATEWAY_API": "1"})
	if !features.EnableAmbientWaypoints || features.EnableHBONESend || !features.EnableAlphaGatewayAPI {
		t.Error("the flags were not set")
	}
	setFlags(nil)
	if features.EnableAmbientWaypoints || features.EnableAlphaGatewayAPI {
		t.Error("the flags were not reset")
	}
}

func TestAValueThatDoesNotParseLeavesTheDefault(t *testing.T) {
	setFlags(map[string]string{"PILOT_TRACE_SAMPLING": "25", "PILOT_DNS_JITTER_DURATION": "2s", "PILOT_DNS_CARES_UDP_MAX_QUERIES": "5"})
	if features.TraceSampling != 25 || features.PilotDNSJitterDurationEnv != 2*time.Second || features.PilotDNSCaresUDPMaxQueries != 5 {
		t.Error("the flags were not set")
	}
	setFlags(map[string]string{"PILOT_TRACE_SAMPLING": "250", "PILOT_DNS_JITTER_DURATION": "2", "PILOT_ENABLE_GATEWAY_API": "no"})
	if features.TraceSampling != 1 || features.PilotDNSJitterDurationEnv != 100*time.Millisecond || !features.EnableGatewayAPI {
		t.Error("a bad value did not leave the default")
	}
}
