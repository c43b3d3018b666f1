package enableiap

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
)

// guardFilter looks for patches that act on the filter which the token's policy of a kind puts into the chain.
func (j *job) guardFilter(patches []*envoyfilter.Patch, name string, kind mesh.Kind) {
	for _, c := range envoyfilter.PerRouteConfigs(patches, name) {
		j.Report(tokenRefused, fn.At(c.Patch.Resource, c.Value),
			"this would also replace the check of IAP's token on its routes; remove it, or leave out audience")
	}
	// On a later run the filter is there, and a patch may have been anchored on it since.
	isThere := slices.ContainsFunc(patches, func(p *envoyfilter.Patch) bool { return p.Inserts() == name }) ||
		len(j.securityPolicies(kind)) > 0
	for _, p := range patches {
		if p.ApplyTo() != "HTTP_FILTER" || p.CanonicalAnchor() != name || p.Operation() == "INSERT_FIRST" {
			continue
		}
		switch place := fn.At(p.Resource, p.Anchor()); {
		case p.TakesOut():
			j.Report(tokenRefused, place, "this would also take away the filter that checks IAP's token; remove it, or leave out audience")
		case !isThere:
			j.Report(tokenRefused, place, "this patch is skipped today, and would start to apply once audience adds the filter %s; "+
				"delete it, or give it an anchor that is there", name)
		}
	}
}

// guardEveryPort is for a gateway that reads PROXY headers. Whoever sends one picks the port that a policy sees,
// so the token has to be demanded on all ports or on none.
func (j *job) guardEveryPort(ports []gateway.Port) {
	refuse := func(place fn.Place, port string) {
		j.Report(tokenRefused, place, "the gateway reads PROXY headers, by which a client can name any port, so the token must be demanded "+
			"on all; add port %s to ports, or remove that port or the PROXY protocol", port)
	}
	for _, service := range j.services() {
		for _, port := range service.Ports {
			if !port.IsStatus() && !sharesPodPort(ports, port) {
				refuse(fn.At(service.Resource, service.Node), port.String())
				return
			}
		}
	}
	for _, s := range route.NewTable(j.Mesh).SureServers(j.pods()) {
		if !leadsTo(s.Port, ports...) {
			refuse(fn.At(s.Gateway, s.Node), fmt.Sprint(s.Port))
			return
		}
	}
}
