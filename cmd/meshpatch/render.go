package main

import (
	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

func newRenderCommand(s cli.Streams) *cobra.Command {
	var input cli.Input
	var results cli.Results
	cmd := &cobra.Command{
		Use:   "render [PATH]...",
		Short: "Print the resources of one cluster as one stream",
		Long: "Print the resources of one cluster as one stream, with its kustomizations and charts rendered as its deployers render them.\n" +
			"A unit that lacks a part gets a warning on stderr. If one cannot be rendered, nothing is printed.",
		Example: `  meshpatch render --cluster prod . | kubeconform -ignore-missing-schemas
  diff <(meshpatch render --cluster staging .) <(meshpatch render --cluster prod .)
  meshpatch render --download overlays/prod`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := results.Validate(true); err != nil {
				return err
			}
			t, err := input.Open(cmd.Context(), s, tree.Check, paths...)
			if err == nil {
				err = results.Spare(t)
			}
			if err != nil {
				return err
			}
			pieces, findings, err := t.Stream()
			if err != nil {
				return err
			}
			return results.Around(func() error { return s.Write(pieces...) }, s, findings, report.Text.Lines)
		},
	}
	input.Register(cmd)
	results.Register(cmd)
	return cmd
}
