package istio

import (
	"strings"
	"testing"
)

func TestParseRange(t *testing.T) {
	for text, want := range map[string]Range{
		"1.20":                    {20, 20},
		"v1.14.6":                 {14, 14},
		"1.31.0-rc.0":             {31, 31},
		"1.22.8-distroless":       {22, 22},
		"1.14-1.22":               {14, 22},
		"1.14.6 - 1.22.x":         {14, 22},
		"1.30.0-beta.1-1.40.0-rc": {30, 40},
	} {
		if got, err := ParseRange(text); err != nil || got != want {
			t.Errorf("ParseRange(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"":          "not an Istio version",
		"latest":    "not an Istio version",
		"2.1":       "not an Istio version",
		"1.14-":     "not an Istio version",
		"1.14.6-22": "not an Istio version",
		"1.22-1.14": "write 1.14-1.22",
		"1.2":       "oldest target is Istio 1.9",
	} {
		if _, err := ParseRange(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseRange(%q) gave %v; want %q", text, err, want)
		}
	}
}
