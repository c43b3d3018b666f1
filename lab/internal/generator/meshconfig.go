package generator

import (
	"cmp"
	"fmt"

	meshconfig "istio.io/api/mesh/v1alpha1"
	istiomesh "istio.io/istio/pkg/config/mesh"

	"meshpatch.dev/meshpatch/internal/mesh/install"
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

// findMeshConfig takes that of the first install, or else that of the default revision.
func (c *cluster) findMeshConfig() (*manifest.Resource, string) {
	revision := install.DefaultRevision
	if installs := c.mesh.Installs(); len(installs) > 0 {
		revision = installs[0].Revision
		if len(installs) > 1 {
			c.standIn("The input has %d control planes. Every proxy gets the mesh config of revision %s.", len(installs), revision)
		}
	}
	for _, config := range c.mesh.Configs() {
		if config.Revision == revision {
			return config.Resource, cmp.Or(node.Text(config.Source), node.JSON(config.Get()))
		}
	}
	return nil, ""
}
