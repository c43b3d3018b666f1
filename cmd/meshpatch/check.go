package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

type checkFlags struct {
	input   cli.Input
	results cli.Results
	config  check.Config
	suggest bool
}

func newCheckCommand(s cli.Streams) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [PATH]...",
		Short: "Find what would break on the cluster; needs no config and changes nothing",
		Long: "Find what would break on the cluster, and show how to fix it. check needs no config and changes nothing.\n" +
			"It exits with 1 on any error, whether or not meshpatch can fix it.\n\n" +
			"To silence a code on one resource, list it in the annotation " + check.IgnoreAnnotation + ".",
		Example: `  meshpatch check --istio 1.22-latest .               # kustomizations, charts and manifests
  meshpatch check --since origin/main --results markdown .
  kustomize build . | meshpatch check --istio 1.22
  meshpatch check --istio 1.18-1.24 -f manifests/     # with a table for the upgrade
  meshpatch check -f manifests/ --suggest > meshpatch.yaml
  meshpatch check -f manifests/ --results sarif --results-file meshpatch.sarif`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			f.input.Paths = append(f.input.Paths, paths...)
			return f.run(cmd.Context(), s)
		},
	}
	f.input.Register(cmd)
	f.results.Register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.config.Istio, "istio", "", "the Istio `version`, or a range such as 1.14-1.22 or 1.22-latest (default: that of the istiod in the input)")
	flags.StringSliceVar(&f.config.Ignore, "ignore", nil, "finding `codes` to leave out")
	flags.StringSliceVar(&f.config.Only, "only", nil, "report only these finding codes or `topics`: "+strings.Join(check.TopicNames(), ", "))
	flags.BoolVar(&f.config.Ambient, "ambient", false, "also report what would stop applying, or need a waypoint, if the sidecars were gone")
	flags.BoolVar(&f.suggest, "suggest", false, "print the Pipeline config that fixes what was found")
	_ = cmd.RegisterFlagCompletionFunc("ignore", completeCodes)
	_ = cmd.RegisterFlagCompletionFunc("only", func(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
		codes, directive := completeCodes(cmd, args, word)
		return append(check.TopicNames(), codes...), directive
	})
	return cmd
}

func (f *checkFlags) run(ctx context.Context, s cli.Streams) error {
	if err := errors.Join(f.results.Validate(f.suggest), f.config.Validate(functions.All())); err != nil {
		return err
	}
	t, err := f.input.Open(ctx, s, tree.Check)
	if err == nil {
		err = f.results.Spare(t)
	}
	if err != nil {
		return err
	}
	result, err := t.Check(f.config)
	if err != nil {
		return err
	}
	findings, coverage := result.Findings, result.Coverage
	if err := f.requireInput(coverage); err != nil {
		return err
	}
	style := report.Text{InputFlags: f.input.Flags(), InPlace: !f.input.ReadsStdin(), Piped: f.input.ReadsStdin(), Upgrades: result.Upgrades, Files: texts(t, findings)}
	f.results.Style, f.results.Coverage = style, &coverage
	grouped := func(text report.Text, w io.Writer, findings fn.Findings) error {
		style.Colour, style.Width = text.Colour, cmp.Or(text.Width, report.LogWidth)
		if f.results.Quiet && len(findings) == 0 {
			return nil
		}
		return style.Grouped(w, findings, coverage)
	}
	err = f.results.Report(s, findings, grouped)
	if f.suggest && (err == nil || errors.Is(err, cli.ErrFindings)) {
		return cmp.Or(suggest(findings, s), err)
	}
	return err
}

// texts gives a way to get the text of each file that a finding points into.
func texts(t *engine.Tree, findings fn.Findings) map[string]func() []byte {
	texts := t.Input.Set.Texts()
	for _, finding := range findings {
		if path := finding.Origin().Path; texts[path] == nil {
			texts[path] = func() []byte {
				data, _ := os.ReadFile(path) // without it no line is shown
				return data
			}
		}
	}
	return texts
}

// requireInput refuses what a failed render leaves. A tree that could not be rendered at all gets its warnings.
func (f *checkFlags) requireInput(coverage check.Coverage) error {
	switch {
	case coverage.Resources+coverage.Units+coverage.UnrenderedUnits+coverage.UnchangedUnits > 0:
		return nil
	case len(f.input.Paths) == 0 && len(f.input.Live) > 0:
		return errors.New("--live only gives a dump to compare against; name the manifests with -f, or the dump itself if you have none")
	}
	return errors.New("the input holds no Kubernetes resources; did the command that renders it fail?")
}

func suggest(findings fn.Findings, s cli.Streams) error {
	var steps []fn.Step
	var commands []string
	for _, finding := range findings {
		if finding.Fix == nil {
			continue
		}
		if command := config.Command(*finding.Fix); !slices.Contains(commands, command) {
			steps, commands = append(steps, *finding.Fix), append(commands, command)
		}
	}
	if len(steps) == 0 {
		return s.Write([]byte("# meshpatch check found nothing that a function can fix.\n"))
	}
	text, err := config.Pipeline("fixes", steps)
	if err != nil {
		return fmt.Errorf("cannot write the Pipeline: %w", err)
	}
	return s.Write([]byte(report.Guesses(steps)), text)
}
