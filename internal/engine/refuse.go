package engine

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/plan"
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
func (t *Tree) refuse(job *config.Job, planned plan.Plan) (*fn.Finding, error) {
	finding := fn.EditRefused.At(fn.Place{}, "no edit of the sources gives the right result in every unit:")
	lines := []string{finding.Message}
	var ways []string
	for _, d := range planned.Disagreements {
		finding.Units, lines = append(finding.Units, d.Name), append(lines, "  "+d.Name+" "+d.Why)
		way := asTransformer
		if d.Spec.IsChart {
			way = asPostRenderer
		}
		ways = lists.AppendNew(ways, way)
	}
	if slices.ContainsFunc(planned.Disagreements, func(d plan.Disagreement) bool { return d.Generates }) {
		lines = append(lines, "--into DIR gives generated resources to another unit.")
	}
	if slices.ContainsFunc(planned.Disagreements, func(d plan.Disagreement) bool { return t.LeavesOut(d.Unit) }) {
		lines = append(lines, "To change the other clusters too, leave out --cluster.")
	}
	if newReviser(job) != nil {
		if planned.Shared != "" {
			lines = append(lines, planned.Shared+".")
		}
		finding.Message = strings.Join(append(lines, byHand), "\n")
		return finding, nil
	}
	pipeline, err := config.Pipeline("fixes", job.Steps, node.Entry("config.kubernetes.io/function", node.String("exec: {path: meshpatch}\n")))
	indented := "  " + strings.ReplaceAll(strings.TrimSpace(string(pipeline)), "\n", "\n  ")
	lines = append(lines, "To patch the rendered output instead, save this as meshpatch.yaml:", indented)
	finding.Message = strings.Join(append(lines, ways...), "\n")
	return finding, err
}
