package build

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// argoKustomize is the kustomize field of an Argo CD Application's source.
type argoKustomize struct {
	Namespace, NamePrefix, NameSuffix                  string
	Images, Components                                 []string
	CommonLabels, CommonAnnotations                    map[string]string
	LabelWithoutSelector, LabelIncludeTemplates        bool
	CommonAnnotationsEnvsubst, IgnoreMissingComponents bool
	Patches                                            []types.Patch
	Replicas                                           []struct {
		Name  string
		Count json.Number
	}
}

// ArgoKustomization returns the Spec of a source that is a kustomization.
func (r Renderer) ArgoKustomization(source release.Source) (Spec, error) {
	settings := node.Get(source.Node, "kustomize")
	spec := Spec{Dir: source.Dir, Release: Release{Options: release.OptionsOf(settings)}}
	var from argoKustomize
	if err := node.Decode(settings, &from); err != nil {
		return spec, fmt.Errorf("the source of the Application %s, with its .argocd-source files: %w", source.App.Name, err)
	}
	k := types.Kustomization{
		Namespace: from.Namespace, NamePrefix: from.NamePrefix, NameSuffix: from.NameSuffix,
		CommonAnnotations: from.CommonAnnotations, Patches: from.Patches, Components: from.Components,
	}
	if from.IgnoreMissingComponents {
		k.Components = slices.DeleteFunc(k.Components, func(name string) bool { return !r.Has(source.Dir, name) })
	}
	for key, value := range from.CommonAnnotations {
		if from.CommonAnnotationsEnvsubst {
			from.CommonAnnotations[key] = source.Expand(value)
		}
	}
	for key, value := range from.CommonLabels {
		from.CommonLabels[key] = source.Expand(value)
	}
	if len(from.CommonLabels) > 0 {
		k.Labels = []types.Label{{
			Pairs: from.CommonLabels, IncludeSelectors: !from.LabelWithoutSelector, IncludeTemplates: from.LabelIncludeTemplates,
		}}
	}
	for _, replica := range from.Replicas {
		count, _ := replica.Count.Int64() // Argo CD takes only whole numbers
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}
	k.Images = lists.Map(lists.Map(from.Images, source.Expand), parseImage)
	spec.Overrides = k
	return spec, nil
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
