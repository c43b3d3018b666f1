package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestThePaceIsUsualAgainAfterTheStartAndRelaxedWork(t *testing.T) {
	t.Setenv("GOGC", "")
	StartLate()
	restore := Relax()
	if got := percent(); got != atStart {
		t.Errorf("GOGC is %d at the start", got)
	}
	for percent() == atStart {
		runtime.GC()
	}
	if got := percent(); got != relaxed {
		t.Errorf("GOGC is %d during relaxed work", got)
	}
	if restore(); percent() != usual {
		t.Errorf("GOGC is %d afterwards", percent())
	}
}
