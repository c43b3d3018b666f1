// Package kinds ports the Istio resources that are not EnvoyFilters, and the apiVersion of all.
package kinds

import "meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"

// Port moves each Istio resource to an apiVersion that the target versions serve, and ports or refuses its fields.
func Port(j *rewrite.Job) {
	portAPIVersions(j)
	portVirtualServices(j)
	checkKindFields(j)
}
