package build

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func postRenderersOf(release *values.Release) []string {
	return lists.Map(release.PostRenderers, func(renderer values.Setting) string { return node.JSON(renderer.Node) })
}

// PostRender applies a release's post-renderers to some of the resources of its chart, and returns new trees.
// A patch for another resource is passed over.
func PostRender(release *values.Release, roots []*node.Node) ([]*node.Node, error) {
	const limit = 1 << 30
	r := Renderer{Repository: render.Repository{Disk: render.Disk{MaxBytes: limit}}}
	return r.postRender(context.Background(), postRenderersOf(release), roots, true)
}

// FluxPatches reads the patches and images of a Flux object from JSON, those of its older APIs too.
func FluxPatches(text string) (types.Kustomization, error) {
	var given struct {
		Patches               []types.Patch
		Images                []types.Image
		PatchesStrategicMerge []json.RawMessage
		PatchesJSON6902       []struct {
			Patch  json.RawMessage
			Target *types.Selector
		}
	}
	err := json.Unmarshal([]byte(text), &given)
	k := types.Kustomization{Images: given.Images}
	for _, patch := range given.PatchesStrategicMerge {
		k.Patches = append(k.Patches, types.Patch{Patch: string(patch)})
	}
	k.Patches = append(k.Patches, given.Patches...)
	for _, patch := range given.PatchesJSON6902 {
		k.Patches = append(k.Patches, types.Patch{Patch: string(patch.Patch), Target: patch.Target})
	}
	return k, err
}

func (r Renderer) postRender(ctx context.Context, renderers []string, roots []*node.Node, arePart bool) ([]*node.Node, error) {
	if len(renderers) == 0 || len(roots) == 0 {
		return roots, nil
	}
	var stream []byte
	for _, root := range roots {
		stream = append(stream, "---\n"+node.JSON(root)+"\n"...)
	}
	// kustomize sees nothing but the stream.
	r = Renderer{Repository: render.Repository{Disk: r.Disk}}
	for _, text := range renderers {
		k, err := FluxPatches(text)
		if err != nil {
			return nil, fmt.Errorf("a post-renderer: %w", err)
		}
		leave := enter(false)
		j := r.newJob(ctx, Spec{Dir: string(filepath.Separator), Overrides: k}, nil, false)
		j.spec.Listed, j.lenience.patches = []string{j.addVirtual(j.spec.Dir, stream)}, arePart
		stream, err = j.run()
		if leave(); err != nil {
			return nil, fmt.Errorf("a post-renderer: %w", err)
		}
	}
	return manifest.ParseFile("the output of a post-renderer", stream)
}

// postRenderStream keeps the text of what the post-renderers leave alone, so that it still leads to its template.
func (r Renderer) postRenderStream(ctx context.Context, renderers []string, stream []byte) ([]byte, error) {
	set := &manifest.Set{}
	if err := set.Load("the output of helm", stream); err != nil {
		return nil, err
	}
	// Helm installs those of crds/ before it renders.
	resources := slices.DeleteFunc(set.All(), func(each *manifest.Resource) bool { return each.Kind() == "CustomResourceDefinition" })
	before := map[manifest.Identity]*manifest.Resource{}
	for _, each := range resources {
		before[each.Identity()] = each
	}
	roots, err := r.postRender(ctx, renderers, lists.Map(resources, (*manifest.Resource).Root), false)
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		id := manifest.IdentityOf(root)
		if old := before[id]; old != nil {
			update(old.Root(), root)
			delete(before, id)
		} else {
			set.Add(node.Detach(root), nil)
		}
	}
	for _, deleted := range before {
		set.Remove(deleted)
	}
	pieces, err := set.Stream()
	return bytes.Join(pieces, nil), err
}

// update makes a tree equal to another, and keeps the order of its fields.
func update(old, with *node.Node) {
	switch {
	case node.Equal(old, with):
	case node.IsMap(old) && node.IsMap(with):
		for key := range node.TextMap(old) {
			if node.Get(with, key) == nil {
				node.Delete(old, key)
			}
		}
		for key, value := range node.Fields(with) {
			if field := node.Get(old, key); field != nil {
				update(field, value)
			} else {
				node.Set(old, key, node.Detach(value))
			}
		}
	case node.IsList(old) && node.IsList(with) && len(old.Content) == len(with.Content):
		for i, item := range old.Content {
			update(item, with.Content[i])
		}
	default:
		*old = *node.Detach(with)
	}
}
