package fn

// EditRefused is for a change that cannot be written into a source tree.
var EditRefused = SharedRules.Add(Rule{
	Code:     "source-edit-refused",
	Severity: Error,
	Summary:  "The change cannot be written into the kustomization or chart, because a unit would then render to something else.",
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
