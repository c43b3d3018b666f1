package fn

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// EditRefused is for a change that cannot be written into a source tree.
var EditRefused = SharedRules.Add(Rule{
	Code:     "source-edit-refused",
	Severity: Error,
	Summary:  "The change cannot be written: a unit would render to something else, a rendered value would be copied, or the file is excluded or encrypted.",
	Effect:   "No file was changed.",
	Advice:   "Patch the rendered output with the transformer or post-renderer that the message shows.",
})

// UnitSkipped is for the units of a source tree that lack a target which others have.
var UnitSkipped = SharedRules.Add(Rule{
	Code:     "source-unit-skipped",
	Severity: Info,
	Summary:  "Some units of the source tree were not patched, because the config's target is only in others.",
	Advice:   "To patch those units too, name them with `-f` and give a config with their targets.",
})

// LooseCopies is for two manifests of a source tree that hold one resource, and that nothing deploys together.
var LooseCopies = SharedRules.Add(Rule{
	Code:     "source-copies-loose",
	Severity: Warning,
	Topic:    Duplicates,
	Summary:  "Two files that no kustomization, chart or Application uses hold the same resource.",
	Effect:   "If both are applied, the last one decides, or the GitOps tool refuses both.",
	Advice:   "If they are deployed together, list their directory as a unit in `.meshpatch.yaml`. If they are samples, leave them out with `--exclude`.",
})

// Unreadable is for a loose manifest of a source tree that does not parse. The rest of the tree is still checked.
var Unreadable = SharedRules.Add(Rule{
	Code:     "source-unreadable",
	Severity: Error,
	Summary:  "A manifest cannot be read, so it was not checked.",
	Effect:   "kubectl and GitOps tools reject it too.",
	Advice:   "Correct the file. If it is no manifest, leave it out with `--exclude`.",
})

// LeftUnread is for such a file under run, which patches the rest.
var LeftUnread = Unreadable.As(Warning, "under `run`")

// DeployerEditor is a Function that may edit the Argo CD or Flux object that deploys its other resources.
type DeployerEditor interface{ EditsDeployers() bool }

// EditsDeployers reports whether the step needs those objects and what they deploy in one input.
func (s Step) EditsDeployers() bool {
	editor, ok := s.Config.(DeployerEditor)
	return ok && editor.EditsDeployers()
}

// Unrendered is for a file of a source tree that no function saw.
var Unrendered = SharedRules.Add(Rule{
	Code:     "source-unrendered",
	Severity: Warning,
	Summary:  "Part of the source tree was not checked, because it was not rendered.",
	Effect:   "What it adds or changes reaches the cluster unchecked, and a patch can override an edit to its base.",
	Advice:   "Name the directory of its kustomization or chart. If that cannot be rendered, pipe in the output, as in `kustomize build DIR | meshpatch check`.",
})

// AtUnrendered returns a finding of the rule for each unrendered file of a set.
func (r *Rule) AtUnrendered(set *manifest.Set) Findings {
	return lists.Map(set.Unrendered(), func(file *manifest.Resource) *Finding {
		source := file.Source()
		return r.At(Place{Resource: file}, "%s; %s", source.Unrendered, cmp.Or(source.Remedy, "render it and give meshpatch the result"))
	})
}

// Broken is for a unit of a source tree that keeps Istio's resources from being deployed, or from being checked at all.
var Broken = Unrendered.As(Error, "under `check`, if the unit mentions Istio, and would fail for its deployer too or needs a `helm` that is missing")

// DownloadFailed is for a remote part that --download did not get.
var DownloadFailed = SharedRules.Add(Rule{
	Code:     "source-download-failed",
	Severity: Warning,
	Summary:  "A remote chart or base could not be downloaded.",
	Effect:   "Its units are checked with the copy of an earlier download, or else without it.",
	Advice:   "Correct its URL or version, or give your `helm` and `git` the credentials for it.",
})

// DownloadAbsent is for one that its server does not have.
var DownloadAbsent = DownloadFailed.As(Error, "if its server has no such version, and it or its unit mentions Istio")

// ReferenceLost is for what only an earlier tree can prove, since a part of today's cluster is missing.
var ReferenceLost = SharedRules.Add(Rule{
	Code:     "reference-lost",
	Severity: Error,
	Summary:  "A selector, or the name of a provider, Gateway or Service, leads nowhere since this change.",
	Effect:   "A policy or filter no longer protects its pods, or requests fail. Istio reports no error.",
	Advice: "Change the reference and its target together. If the target now comes from outside the repository, " +
		"list this code in the resource's annotation `meshpatch.dev/ignore`.",
})

// ReferenceMayBeLost leaves it to the other checks whether --since fails.
var ReferenceMayBeLost = ReferenceLost.As(Warning, "unless a missing chart, base or unit keeps a full check from judging the reference")
