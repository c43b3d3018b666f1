package generator

import (
	"fmt"

	meshconfig "istio.io/api/mesh/v1alpha1"
	istiomesh "istio.io/istio/pkg/config/mesh"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func (c *cluster) readMeshConfig() error {
	r, text := c.findMeshConfig()
	config := istiomesh.DefaultMeshConfig()
	config.RootNamespace = c.mesh.RootNamespaces()[0]
	if r == nil {
		c.standIn("The input has no mesh config, so that of a default install is assumed.")
	}
	if r == nil || r.Kind() != "ConfigMap" {
		// Istio's chart writes this into the ConfigMap. It puts istio.stats into the chain.
		config.DefaultProviders = &meshconfig.MeshConfig_DefaultProviders{Metrics: []string{"prometheus"}}
	}
	var err error
	if c.meshConfig, err = istiomesh.ApplyMeshConfig(text, config); err != nil {
		return &manifest.Error{Path: r.Path(), Line: r.Line(), Cause: fmt.Sprintf("Istio %s rejects the mesh config: %s", Minor, oneLine(err))}
	}
	return nil
}

// findMeshConfig takes that of the first control plane, or else a ConfigMap of the default name.
func (c *cluster) findMeshConfig() (*manifest.Resource, string) {
	plane := istiod.ControlPlane{Revision: istiod.DefaultRevision}
	if planes := c.mesh.ControlPlanes(); len(planes) > 0 {
		plane = planes[0]
		if len(planes) > 1 {
			c.standIn("The input has %d control planes. Every proxy gets the mesh config of revision %s.", len(planes), plane.Revision)
		}
	}
	for _, r := range c.mesh.Named(mesh.Kind{Name: "ConfigMap"}, plane.Namespace, istiod.Revisioned("istio", plane.Revision)) {
		if text := node.Text(r.Root(), "data", "mesh"); text != "" {
			return r, text
		}
	}
	if plane.Resource != nil {
		if config := node.Get(plane.Resource.Root(), "spec", "meshConfig"); node.IsMap(config) {
			return plane.Resource, node.JSON(config)
		}
	}
	return nil, ""
}
