package build

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// argoSource is the part of an Argo CD Application's source that says how to render.
type argoSource struct {
	Helm struct {
		ReleaseName, Namespace, Values string
		ValueFiles                     []string
		IgnoreMissingValueFiles        bool
		SkipCrds, SkipTests            bool
		Parameters                     []struct {
			Name, Value string
			ForceString bool
		}
		FileParameters []struct{ Name string }
	}
	Kustomize struct {
		Namespace, NamePrefix, NameSuffix           string
		Images, Components                          []string
		CommonLabels, CommonAnnotations             map[string]string
		LabelWithoutSelector, LabelIncludeTemplates bool
		Patches                                     []types.Patch
		Replicas                                    []struct {
			Name  string
			Count json.Number
		}
	}
}

// ArgoSourceFiles names the files in an Application's directory that override its source, the weaker first.
func ArgoSourceFiles(app string) []string {
	return []string{".argocd-source.yaml", ".argocd-source-" + app + ".yaml"}
}

// WithArgoSource adds to a spec what an Application's source says, which may be nil, and what its override files say.
// root is the directory at which the values files start that begin with "/" or "$NAME/".
func (r Renderer) WithArgoSource(spec Spec, app string, source *node.Node, root string) (Spec, error) {
	merged := node.Map()
	MergePatch(merged, source)
	for _, name := range ArgoSourceFiles(app) {
		path := filepath.Join(spec.Dir, name)
		data, err := r.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return spec, fmt.Errorf("%s: %w", r.Name(path), err)
		}
		patches, err := manifest.ParseFile(r.Name(path), data)
		if err != nil {
			return spec, err
		}
		for _, patch := range patches {
			MergePatch(merged, patch)
		}
	}
	var s argoSource
	if err := node.Decode(merged, &s); err != nil {
		return spec, fmt.Errorf("the source of the Application %s, with its .argocd-source files: %w", app, err)
	}
	if !spec.IsChart {
		spec.Overrides = s.overrides()
		return spec, nil
	}
	if object := node.Get(merged, "helm", "valuesObject"); !node.IsNull(object) {
		s.Helm.Values = node.JSON(object)
	}
	return spec, r.addToRelease(&spec, s, root)
}

// MergePatch applies a JSON merge patch, as Argo CD does with an override file.
func MergePatch(target, patch *node.Node) {
	for key, value := range node.Fields(patch) {
		switch old := node.Get(target, key); {
		case node.IsNull(value):
			node.Delete(target, key)
		case node.IsMap(value) && node.IsMap(old):
			MergePatch(old, value)
		default:
			node.Set(target, key, node.Clone(value))
		}
	}
}

func (r Renderer) addToRelease(spec *Spec, s argoSource, root string) error {
	release, helm := &spec.Release, s.Helm
	if len(helm.FileParameters) > 0 {
		return errors.New("meshpatch does not read the Application's helm.fileParameters")
	}
	release.Name, release.Namespace = cmp.Or(helm.ReleaseName, release.Name), cmp.Or(helm.Namespace, release.Namespace)
	release.Values, release.WithoutCRDs, release.WithoutTests = cmp.Or(helm.Values, release.Values), helm.SkipCrds, helm.SkipTests
	for _, name := range helm.ValueFiles {
		dir := spec.Dir
		if strings.HasPrefix(name, "/") || strings.HasPrefix(name, "$") {
			_, name, _ = strings.Cut(name, "/")
			dir = root
		}
		if file, err := r.Find(dir, name); err == nil {
			release.ValuesFiles = append(release.ValuesFiles, file)
		} else if !helm.IgnoreMissingValueFiles {
			return fmt.Errorf("the values file %w", err)
		}
	}
	for _, parameter := range helm.Parameters {
		release.Set = append(release.Set, Setting{parameter.Name, parameter.Value, parameter.ForceString})
	}
	return nil
}

func (s argoSource) overrides() types.Kustomization {
	from := s.Kustomize
	k := types.Kustomization{
		Namespace: from.Namespace, NamePrefix: from.NamePrefix, NameSuffix: from.NameSuffix,
		CommonAnnotations: from.CommonAnnotations, Patches: from.Patches, Components: from.Components,
	}
	if len(from.CommonLabels) > 0 {
		k.Labels = []types.Label{{Pairs: from.CommonLabels, IncludeSelectors: !from.LabelWithoutSelector, IncludeTemplates: from.LabelIncludeTemplates}}
	}
	for _, replica := range from.Replicas {
		count, _ := replica.Count.Int64() // Argo CD takes only whole numbers
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	for _, text := range from.Images {
		k.Images = append(k.Images, parseImage(text))
	}
	return k
}

// parseImage reads [NAME=]IMAGE[:TAG][@DIGEST], as "kustomize edit set image" does.
func parseImage(text string) types.Image {
	var image types.Image
	name, reference, renamed := strings.Cut(text, "=")
	if !renamed {
		reference = name
	}
	reference, image.Digest, _ = strings.Cut(reference, "@")
	if colon := strings.LastIndex(reference, ":"); colon > strings.LastIndex(reference, "/") {
		reference, image.NewTag = reference[:colon], reference[colon+1:]
	}
	if image.Name = reference; renamed {
		image.Name, image.NewName = name, reference
	}
	return image
}
