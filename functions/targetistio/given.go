package targetistio

import "meshpatch.dev/meshpatch/internal/mesh"

// Given tells the other steps of a Pipeline the version and the root namespace.
func (c *Config) Given() mesh.Given {
	return mesh.Given{Version: c.Version, RootNamespace: c.RootNamespace}
}
