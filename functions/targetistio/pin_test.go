package targetistio

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/istio"
)

func TestAPatternAdmitsExactlyItsMinors(t *testing.T) {
	known := istio.UpTo(farthest)
	for first := range farthest {
		for _, minors := range []istio.Set{istio.From(first), istio.UpTo(first), istio.Only(first).Set(), istio.Only(first/2).Set() | istio.Only(first).Set()} {
			if got := readPin(pinPattern(minors), istio.Always); got.minors != minors&known || got.partial || got.err != nil {
				t.Errorf("%s admits %s, not %s", got.text, got.minors, minors)
			}
		}
	}
}

func TestReadingAProxyVersion(t *testing.T) {
	for text, want := range map[string]pin{
		`^1\.14.*`:        {minors: istio.Only(14).Set()},
		`^1\.2.*`:         {minors: istio.Only(2).Set() | istio.Range{First: 20, Last: 29}.Set()},
		`^1\.14\.6$`:      {minors: istio.Only(14).Set(), partial: true},
		`1\.4\.?\d*`:      {minors: istio.Only(4).Set() | istio.Range{First: 40, Last: 49}.Set(), stray: "1.21.4"},
		`^1\.14\.\d+-asm`: {minors: istio.Only(14).Set(), partial: true},
		`-fips$`:          {minors: istio.Always, partial: true},
		`\.22\.`:          {minors: istio.Only(22).Set()},
	} {
		want.text = text
		if got := readPin(text, istio.Only(21).Set()); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
