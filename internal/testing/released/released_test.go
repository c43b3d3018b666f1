package released

import "testing"

type recorder struct {
	testing.TB
	failures int
}

func (r *recorder) Errorf(string, ...any) { r.failures++ }

func TestOnlyABreakThatIsListedWithItsUpgradeStepGetsThrough(t *testing.T) {
	breaks, err := Breaks("# Changelog\n<!-- breaks: code outside -->\n\n- `a` is gone.\n  Upgrade: use `b`.\n  <!-- breaks: code a -->\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int{"code a": 0, "code ab": 1, "code outside": 1} {
		got := &recorder{TB: t}
		Releases{Breaks: breaks}.Broke(got, name, "gone")
		if got.failures != want {
			t.Errorf("%s: %d failures, want %d", name, got.failures, want)
		}
	}
	if _, err := Breaks("# Changelog\n\n- `a` is gone. <!-- breaks: code a -->\n"); err == nil {
		t.Error("an entry without an upgrade step was accepted")
	}
}
