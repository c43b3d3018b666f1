package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

func newDescribeCommand(s cli.Streams) *cobra.Command {
	var input cli.Input
	var output string
	cmd := &cobra.Command{
		Use:   "describe [PATH]...",
		Short: "Show the clusters, Istio installs, gateways and units that meshpatch finds, and where",
		Long: "Show the clusters, Istio installs, gateways and units that meshpatch finds, and the file that says so.\n" +
			"Run it first when a finding surprises you. It changes nothing.",
		Example: `  meshpatch describe .
  meshpatch describe . -o json | jq '.clusters[] | {name, istio: [.istio[].version]}'`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if output != "text" && output != "json" {
				return fmt.Errorf("--output %q is neither text nor json", output)
			}
			input.Paths = append(input.Paths, paths...)
			t, err := input.Open(cmd.Context(), s, tree.Check)
			if err == nil {
				err = t.RequireManifests()
			}
			if err != nil {
				return err
			}
			description, err := t.Describe()
			if err != nil {
				return err
			}
			if output == "text" {
				return s.Write([]byte(report.Description(description)))
			}
			return s.Write([]byte(report.JSON(description)))
		},
	}
	input.Register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "text", "the `format`: text or json")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}
