// Package blame traces a fault in a proxy's config to the patch or resource that brings it in, by leaving some out.
package blame

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Last bisects for the suspect that completes a fault: the fault shows with it and those before it, and not with those alone.
// It returns nil if the fault shows without all of them.
func Last[T any](suspects []*T, showsWithout func([]*T) (bool, error)) (*T, error) {
	// The first high suspects give the fault, and the first low ones do not.
	low, high := -1, len(suspects)
	for high-low > 1 {
		middle := (low + high) / 2
		shows, err := showsWithout(suspects[middle:])
		if err != nil {
			return nil, err
		}
		if shows {
			high = middle
		} else {
			low = middle
		}
	}
	if high == 0 {
		return nil, nil //nolint:nilnil // None of them is to blame.
	}
	return suspects[low], nil
}

// Sources lists the resources so that each comes after those that it builds on: a route after its Gateway, and a policy after both.
func Sources(d *proxyconfig.Deployment) []*manifest.Resource {
	rank := func(r *manifest.Resource) int {
		order := []string{"GatewayClass", "ReferenceGrant", "ServiceEntry", "Gateway", "ListenerSet", "VirtualService",
			"HTTPRoute", "GRPCRoute", "TCPRoute", "TLSRoute", "DestinationRule", "Sidecar", "PeerAuthentication"}
		return cmp.Or(slices.Index(order, r.Kind())+1, len(order)+1)
	}
	sources := slices.DeleteFunc(slices.Clone(d.Sources), func(r *manifest.Resource) bool { return mesh.KindOf(r) == mesh.EnvoyFilter })
	slices.SortStableFunc(sources, func(a, b *manifest.Resource) int { return rank(a) - rank(b) })
	return sources
}

// Cause is a patch or another resource. The zero Cause means that the fault shows without any.
type Cause struct {
	fn.Place
	Patch        *proxyconfig.Patch
	IsMeshConfig bool
}

// Trial tells whether a config has the fault.
type Trial func(*proxyconfig.Config) (bool, error)

// Search leaves causes out of a proxy's config.
type Search struct {
	Deployment *proxyconfig.Deployment
	Proxy      *proxyconfig.Proxy
	// Found holds the causes that stay out, as they may hide other faults.
	Found []Cause
}

// Config generates without the causes that were found, and without some more.
func (s *Search) Config(patches []*proxyconfig.Patch, sources []*manifest.Resource) (*proxyconfig.Config, error) {
	for _, cause := range s.Found {
		if cause.Patch != nil {
			patches = append(slices.Clip(patches), cause.Patch)
		} else if cause.Resource != nil {
			sources = append(slices.Clip(sources), cause.Resource)
		}
	}
	if len(sources) == 0 {
		return s.Deployment.Generate(s.Proxy, patches...)
	}
	return s.Deployment.Without(sources...).Generate(s.Proxy, patches...)
}

func (s *Search) try(trial Trial, patches []*proxyconfig.Patch, sources []*manifest.Resource) (bool, error) {
	config, err := s.Config(patches, sources)
	if err != nil {
		return false, err
	}
	return trial(config)
}

// Patch returns the patch that brings a fault in, or the zero Cause.
func (s *Search) Patch(trial Trial) (Cause, error) {
	patch, err := Last(s.Proxy.Patches, func(without []*proxyconfig.Patch) (bool, error) { return s.try(trial, without, nil) })
	if patch == nil {
		return Cause{}, err
	}
	return Cause{Place: patch.Place, Patch: patch}, err
}

// Any looks among the patches first, and then among the other resources.
func (s *Search) Any(trial Trial) (Cause, error) {
	cause, err := s.Patch(trial)
	if err != nil || cause.Patch != nil {
		return cause, err
	}
	r, err := Last(Sources(s.Deployment), func(without []*manifest.Resource) (bool, error) { return s.try(trial, s.Proxy.Patches, without) })
	if r == nil {
		return Cause{}, err
	}
	return Cause{Place: fn.At(r, nil)}, err
}

// Rejection is one of Envoy's.
type Rejection struct {
	Cause
	Reason string
}

// Rejections traces Envoy's reason for rejecting the whole config, and then each reason that was hidden behind it.
// reasonFor gives Envoy's reason for a config, or "".
func (s *Search) Rejections(reason string, reasonFor func(*proxyconfig.Config) (string, error)) ([]Rejection, error) {
	var found []Rejection
	for reason != "" {
		cause, err := s.Any(func(config *proxyconfig.Config) (bool, error) {
			got, err := reasonFor(config)
			return got == reason, err
		})
		if err == nil {
			cause, err = s.meshConfigOr(cause, reasonFor)
		}
		if err != nil {
			return nil, err
		}
		if slices.Contains(s.Found, cause) {
			break
		}
		found, s.Found = append(found, Rejection{cause, reason}), append(s.Found, cause)
		if cause.Resource == nil {
			break
		}
		config, err := s.Config(nil, nil)
		if err == nil {
			reason, err = reasonFor(config)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// meshConfigOr blames the mesh config if Envoy has no objection without it. A Gateway only gives such a fault a listener to show on.
func (s *Search) meshConfigOr(cause Cause, reasonFor func(*proxyconfig.Config) (string, error)) (Cause, error) {
	at := s.Proxy.MeshConfig
	if at.Resource == nil || cause.Resource != nil && cause.Resource.Kind() != "Gateway" {
		return cause, nil
	}
	config, err := s.Config(nil, []*manifest.Resource{at.Resource})
	if err != nil {
		return cause, err
	}
	if reason, err := reasonFor(config); err != nil || reason != "" {
		return cause, err
	}
	return Cause{Place: at, IsMeshConfig: true}, nil
}

// Sentence says what is rejected, for a finding at the cause.
func (r Rejection) Sentence(envoyVersion, proxy string) string {
	switch {
	case r.Patch != nil:
		return "this patch makes Envoy " + envoyVersion + " reject the config of " + proxy + ": " + r.Reason
	case r.IsMeshConfig:
		return "the mesh config makes Envoy " + envoyVersion + " reject the config of " + proxy + ": " + r.Reason
	case r.Resource != nil:
		return "this resource makes Envoy " + envoyVersion + " reject the config of " + proxy + ": " + r.Reason
	}
	return "Envoy " + envoyVersion + " rejects the config of " + proxy + ", and no patch or other resource is the cause: " + r.Reason
}
