package targetistio

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/envoy"
)

func TestAPatternAdmitsExactlyItsMinors(t *testing.T) {
	known := envoy.UpTo(farthest)
	for first := range farthest {
		for _, minors := range []envoy.Set{envoy.From(first), envoy.UpTo(first), envoy.Only(first).Set(), envoy.Only(first/2).Set() | envoy.Only(first).Set()} {
			if got := readPin(pinPattern(minors), envoy.Always); got.minors != minors&known || got.partial || got.err != nil {
				t.Errorf("%s admits %s, not %s", got.text, got.minors, minors)
			}
		}
	}
}

func TestReadingAProxyVersion(t *testing.T) {
	for text, want := range map[string]pin{
		`^1\.14.*`:        {minors: envoy.Only(14).Set()},
		`^1\.2.*`:         {minors: envoy.Only(2).Set() | envoy.Range{First: 20, Last: 29}.Set()},
		`^1\.14\.6$`:      {minors: envoy.Only(14).Set(), partial: true},
		`1\.4\.?\d*`:      {minors: envoy.Only(4).Set() | envoy.Range{First: 40, Last: 49}.Set(), stray: "1.21.4"},
		`^1\.14\.\d+-asm`: {minors: envoy.Only(14).Set(), partial: true},
		`-fips$`:          {minors: envoy.Always, partial: true},
		`\.22\.`:          {minors: envoy.Only(22).Set()},
	} {
		want.text = text
		if got := readPin(text, envoy.Only(21).Set()); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
