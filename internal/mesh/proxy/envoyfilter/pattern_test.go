package envoyfilter

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

func TestAPatternAdmitsExactlyItsMinors(t *testing.T) {
	known := istio.UpTo(Farthest)
	for first := range Farthest {
		for _, minors := range []istio.Set{istio.From(first), istio.UpTo(first), istio.Only(first).Set(), istio.Only(first/2).Set() | istio.Only(first).Set()} {
			if got := ReadProxyVersion(Pattern(minors), istio.Always); got.Minors != minors&known || got.Partial || got.Err != nil {
				t.Errorf("%s admits %s, not %s", got.Text, got.Minors, minors)
			}
		}
	}
}

func TestReadingAProxyVersion(t *testing.T) {
	for text, want := range map[string]ProxyVersion{
		`^1\.14.*`:        {Minors: istio.Only(14).Set()},
		`^1\.2.*`:         {Minors: istio.Only(2).Set() | istio.Range{First: 20, Last: 29}.Set()},
		`^1\.14\.6$`:      {Minors: istio.Only(14).Set(), Partial: true},
		`1\.4\.?\d*`:      {Minors: istio.Only(4).Set() | istio.Range{First: 40, Last: 49}.Set(), Stray: "1.21.4"},
		`^1\.14\.\d+-asm`: {Minors: istio.Only(14).Set(), Partial: true},
		`-fips$`:          {Minors: istio.Always, Partial: true},
		`\.22\.`:          {Minors: istio.Only(22).Set()},
	} {
		want.Text = text
		if got := ReadProxyVersion(text, istio.Only(21).Set()); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
