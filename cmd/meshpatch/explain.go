package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/report/explain"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

func newExplainCommand(s cli.Streams) *cobra.Command {
	return &cobra.Command{
		Use:   "explain [FUNCTION | CODE | ERROR | -]",
		Short: "Explain a function, a finding code, or an error from Envoy, istiod, kubectl or a GitOps tool",
		Long: "Print a function's page, or what a finding code means. Without an argument, list them all.\n" +
			"Given another tool's error, as an argument or with - on stdin, name the codes that cause it. If none does, exit with 1.",
		Example: `  meshpatch explain target-istio
  meshpatch explain merge-conflict
  meshpatch explain 'failed calling webhook "validation.istio.io": service "istiod" not found'
  kubectl logs -n istio-system deploy/istiod | meshpatch explain -`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return slices.Concat(completeFunctions(), cli.CompleteCodes(functions.All())), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			answer, err := answerTo(strings.Join(args, " "), s)
			if errors.Is(err, explain.ErrNoMatch) {
				fmt.Fprintln(s.Err, "meshpatch:", err)
				return cli.ErrFindings
			}
			if err != nil {
				return err
			}
			return s.Write([]byte(answer))
		},
	}
}

func answerTo(question string, s cli.Streams) (string, error) {
	manual := explain.Manual{Catalog: functions.All()}
	switch question {
	case "":
		return manual.Index(), nil
	case "-":
		text, err := driver.NewInput("").ReadAll(driver.StdinName, s.In)
		if err != nil {
			return "", err
		}
		return manual.Answer(string(text))
	}
	return manual.Answer(question)
}
