// Package engine runs functions and checks on the units of a source tree, each beside the others of its cluster.
package engine

import (
	"context"
	"io"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

// Options say which tree to open, and how.
type Options struct {
	// Paths are files, directories, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Input is an empty one, with the namespace, the limit and the exclusions.
	Input *driver.Input
	// Since is a Git ref. Units that have not changed since are only context.
	Since string
	// ToEdit is true if Run is to follow.
	ToEdit bool
	// Catalog lists the functions and checks.
	Catalog fn.Catalog
	// Progress, if set, gets the number of units rendered so far.
	Progress func(units int)
}

// Tree is a source tree, with the functions and checks that can run on it.
type Tree struct {
	*tree.Tree
	Catalog fn.Catalog
	// settings is the tree's .meshpatch.yaml, or is empty.
	settings config.Repository
	toEdit   bool
}

// Open finds and renders the units. It returns nil if no directory among the paths is a source tree, and Since is not set.
func Open(ctx context.Context, o Options) (*Tree, error) {
	t := &Tree{Catalog: o.Catalog, toEdit: o.ToEdit}
	options := tree.Options{
		Paths: o.Paths, Stdin: o.Stdin, Input: o.Input, Since: o.Since, ReadSettings: t.readSettings,
		Render: renderer.Options{APIVersions: meshAPIs(), Apply: t.applyConfig, Progress: o.Progress},
	}
	if !o.ToEdit {
		options.ReadAhead = controlPlaneWords
	}
	var err error
	if t.Tree, err = tree.Open(ctx, options); err != nil || t.Tree == nil {
		return nil, err
	}
	err = t.RenderContext(t.contextFor())
	t.Renderer.Progress = nil
	return t, err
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
	for _, api := range []struct{ group, versions, kinds string }{
		{"networking.istio.io", "v1alpha3 v1beta1 v1", "EnvoyFilter VirtualService Gateway DestinationRule ServiceEntry Sidecar"},
		{"security.istio.io", "v1beta1 v1", "AuthorizationPolicy RequestAuthentication PeerAuthentication"},
		{"gateway.networking.k8s.io", "v1beta1 v1", "Gateway HTTPRoute"},
	} {
		for version := range strings.FieldsSeq(api.versions) {
			all = append(all, api.group+"/"+version)
			for kind := range strings.FieldsSeq(api.kinds) {
				all = append(all, api.group+"/"+version+"/"+kind)
			}
		}
	}
	return all
})
