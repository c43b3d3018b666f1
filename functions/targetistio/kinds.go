package targetistio

// portKinds moves each Istio resource to an apiVersion that the target versions serve, and ports or refuses its fields.
func portKinds(j *job) {
	portAPIVersions(j)
	checkKindFields(j)
	portVirtualServices(j)
}
