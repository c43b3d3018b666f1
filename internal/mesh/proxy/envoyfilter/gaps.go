package envoyfilter

import (
	"cmp"
	"maps"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Gap is the minors of the set on which proxyVersion keeps a patch off.
type Gap struct {
	// Open is where no other patch takes its place on all that it matches.
	Open istio.Set
	// Certain is the part of Open where no other patch can take its place on any of that.
	Certain istio.Set
}

// Gaps returns the gap of each patch that has one.
func (s *Set) Gaps() map[*Patch]Gap {
	pinned := Indexes[*Patch]{}
	for _, p := range s.Patches() {
		if p.ProxyVersion.Text != "" {
			for _, purpose := range p.purposes() {
				pinned.Add(purpose, p.Scope, p)
			}
		}
	}
	gaps := map[*Patch]Gap{}
	for _, f := range s.Filters {
		for _, p := range f.Patches {
			if gap := p.gap(pinned); gap.Open != 0 {
				gaps[p] = gap
			}
		}
	}
	return gaps
}

func (p *Patch) gap(pinned Indexes[*Patch]) Gap {
	off := p.Set.Minors &^ p.Minors
	if off == 0 || p.ProxyVersion.onlyForOldEnvoys() {
		return Gap{}
	}
	gap := Gap{off, off}
	for _, purpose := range p.purposes() {
		for _, other := range pinned[purpose].Meeting(Scope{p.Conditions, off}) {
			// A patch that has run beside p all along does not take its place.
			if p.ProxyVersion.Minors.Within(other.ProxyVersion.Minors) {
				continue
			}
			gap.Certain &^= other.Minors
			if other.withAnyVersion().Covers(p.Scope) {
				gap.Open &^= other.Minors
			}
		}
	}
	return gap
}

// purposes gives keys, one of which a patch shares with another that does its job on other versions.
func (p *Patch) purposes() []string {
	name := cmp.Or(p.valueName(), p.CanonicalAnchor())
	purposes := []string{p.ApplyTo() + " " + name}
	if message := p.Config().Name; message != "" {
		purposes = append(purposes, p.ApplyTo()+" "+cmp.Or(envoy.Successor(message), message))
	}
	return purposes
}

func (p *Patch) withAnyVersion() Scope {
	s := Scope{maps.Clone(p.Conditions), istio.Always}
	delete(s.Conditions, Overlapping(ProxyVersionKey, p.ProxyVersion.Text))
	return s
}

// onlyForOldEnvoys reports whether TargetIstio wrote the pattern, for a patch that later versions do not need.
func (v ProxyVersion) onlyForOldEnvoys() bool {
	last := v.Minors.Last()
	return (last == istio.KeyIsCanonicalName.Last() || last+1 == istio.LuaMetadataOnRedirects.First()) && v.Text == Pattern(v.Minors)
}
