// Package engine runs functions and checks on the units of a source tree, each beside the others of its cluster.
package engine

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Tree is a source tree, with the functions and checks that can run on it.
type Tree struct {
	*tree.Tree
	Catalog fn.Catalog
	// settings is the tree's .meshpatch.yaml, or is empty.
	settings config.Repository
	// Live is the cluster snapshot, or nil.
	Live *manifest.Set
	// copy is the scratch directory of a tree at an earlier commit, or "".
	copy string
	// charts holds the releases of Istio's charts that each unit deploys.
	charts map[*unit.Unit][]*install.Chart
	// plain is the input of plain files, once their charts have been read.
	plain       fn.Input
	onlyInstall onlyInstall
}

// Open finds and renders the units. It completes the options with what rendering needs to know of Istio and of the functions.
func Open(ctx context.Context, options tree.Options, catalog fn.Catalog) (*Tree, error) {
	t := &Tree{Catalog: catalog}
	options.ReadSettings, options.Render.APIVersions, options.Render.Apply = t.readSettings, meshAPIs(), t.applyConfig
	var err error
	if t.Tree, err = tree.Open(ctx, options); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	t.Renderer.Progress = nil
	t.readCharts()
	return t, ctx.Err()
}

func (t *Tree) readSettings(name string, data []byte, exists func(path string) error) (tree.Settings, error) {
	loaded, err := config.LoadRepository(name, data, exists)
	if err != nil {
		return tree.Settings{}, err
	}
	t.settings = *loaded
	settings := tree.Settings{Exclude: loaded.Exclude, HasClusters: len(loaded.Clusters) > 0}
	for _, cluster := range loaded.Clusters {
		for _, u := range cluster.Units {
			settings.Units = append(settings.Units, deploy.Listed{Cluster: cluster.Name, Path: u.Path, Values: u.Values, Namespace: u.Namespace})
		}
	}
	return settings, nil
}

// meshAPIs are the APIs that Helm is told the cluster has. A chart that asks would otherwise leave out its Istio resources.
var meshAPIs = sync.OnceValue(func() []string {
	var all []string
	add := func(group, version, kind string) { all = append(all, group+"/"+version, group+"/"+version+"/"+kind) }
	for name, versions := range istio.ServedVersions {
		group, kind, _ := strings.Cut(name, "/")
		for _, served := range versions {
			add(group, served.Version, kind)
		}
	}
	for version, kinds := range map[string]string{
		"v1":       "GatewayClass Gateway HTTPRoute GRPCRoute TLSRoute BackendTLSPolicy ListenerSet ReferenceGrant",
		"v1beta1":  "GatewayClass Gateway HTTPRoute ReferenceGrant",
		"v1alpha2": "TCPRoute TLSRoute UDPRoute",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			add("gateway.networking.k8s.io", version, kind)
		}
	}
	return lists.Distinct(all)
})
