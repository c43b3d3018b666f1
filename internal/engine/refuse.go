package engine

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	asTransformer = `For a kustomization, list meshpatch.yaml under transformers, and build with "kustomize build --enable-alpha-plugins --enable-exec".`
	byHand        = "Name all the files that state the version, and all the clusters that share them. Or give this install its own version and values, " +
		"in a patch of its overlay. A change in accept needs no value.\n" +
		`To upgrade by hand, first see what "meshpatch check --istio VERSION" lists, since a run at the new version pins nothing.`
	asPostRenderer = `For a chart, give Helm 3 "--post-renderer meshpatch --post-renderer-args run --post-renderer-args --config=meshpatch.yaml".` + "\n" +
		`For Helm 4, install meshpatch's plugins/helm, and leave out "--post-renderer-args run".`
)

// refuse names the units that disagree, and shows how to patch their output instead.
func refuse(job *config.Job, planned plan.Plan) (*fn.Finding, error) {
	disagreements := planned.Disagreements
	finding := fn.EditRefused.At(fn.Place{}, "no edit of the sources gives the right result in every unit:")
	lines := []string{finding.Message}
	var ways []string
	for _, d := range disagreements {
		finding.Units, lines = append(finding.Units, d.Name), append(lines, "  "+d.Name+" "+d.Why)
		way := asTransformer
		if d.Spec.IsChart {
			way = asPostRenderer
		}
		ways = lists.AppendNew(ways, way)
	}
	if slices.ContainsFunc(disagreements, func(d plan.Disagreement) bool { return d.Generates }) {
		lines = append(lines, "--into DIR gives generated resources to another unit.")
	}
	if newReviser(job) != nil {
		if planned.Shared != "" {
			lines = append(lines, planned.Shared+".")
		}
		finding.Message = strings.Join(append(lines, byHand), "\n")
		return finding, nil
	}
	pipeline, err := config.Pipeline("fixes", job.Steps)
	if err != nil {
		return nil, fmt.Errorf("cannot write the Pipeline: %w", err)
	}
	text, err := manifest.EditText(string(pipeline), func(root *node.Node) error {
		annotations, err := node.EnsureMap(root, "metadata", "annotations")
		if err == nil {
			node.Set(annotations, "config.kubernetes.io/function", node.String("exec: {path: meshpatch}\n"))
		}
		return err
	})
	lines = append(lines, "To patch the rendered output instead, save this as meshpatch.yaml:", "  "+strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  "))
	finding.Message = strings.Join(append(lines, ways...), "\n")
	return finding, err
}
