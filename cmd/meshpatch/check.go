package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/check"
	"meshpatch.dev/meshpatch/internal/config"
	"meshpatch.dev/meshpatch/internal/driver"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
)

type checkFlags struct {
	input   inputFlags
	results resultFlags
	config  check.Config
	suggest bool
}

func newCheckCommand(s streams) *cobra.Command {
	f := checkFlags{input: inputFlags{purpose: driver.ToCheck}}
	cmd := &cobra.Command{
		Use:   "check [PATH]...",
		Short: "Find what would break on the cluster; needs no config and changes nothing",
		Long: "Find what would break on the cluster, and show how to fix it. check needs no config and changes nothing.\n" +
			"It exits with 1 on any error, whether or not meshpatch can fix it.\n\n" +
			"To silence a code on one resource, list it in the annotation " + check.IgnoreAnnotation + ".",
		Example: `  meshpatch check -f manifests/
  kustomize build . | meshpatch check --istio 1.22
  meshpatch check --istio 1.18-1.24 -f manifests/     # with a table for the upgrade
  meshpatch check -f manifests/ --suggest > meshpatch.yaml
  meshpatch check -f manifests/ --results sarif --results-file meshpatch.sarif`,
		RunE: func(_ *cobra.Command, paths []string) error {
			f.input.paths = append(f.input.paths, paths...)
			return f.run(s)
		},
	}
	f.input.register(cmd)
	f.results.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.config.Istio, "istio", "", "the Istio `version`, or a range such as 1.14-1.22 (default: that of the istiod in the input)")
	flags.StringSliceVar(&f.config.Ignore, "ignore", nil, "finding `codes` to leave out")
	flags.BoolVar(&f.suggest, "suggest", false, "print the Pipeline config that fixes what was found")
	_ = cmd.RegisterFlagCompletionFunc("ignore", completeCodes)
	return cmd
}

func (f *checkFlags) run(s streams) error {
	if err := errors.Join(f.results.validate(f.suggest), f.config.Validate(functions.All())); err != nil {
		return err
	}
	_, in, err := f.input.load(s, nil)
	if err != nil {
		return err
	}
	if err := f.results.spares(in, nil); err != nil {
		return err
	}
	findings, coverage, err := f.config.RunWithCoverage(functions.All(), in)
	if err != nil {
		return err
	}
	if coverage.Resources == 0 && len(f.input.paths) == 0 && len(f.input.live) > 0 {
		return errors.New("--live only gives a dump to compare against; name the manifests with -f, or the dump itself if you have none")
	}
	if coverage.Resources == 0 {
		return errors.New("the input holds no Kubernetes resources; did the command that renders it fail?")
	}
	upgrade, err := f.config.Upgrade(targetistio.Definition, in)
	if err != nil {
		return err
	}
	grouped := func(text report.Text, w io.Writer, findings fn.Findings) error {
		text.InputFlags, text.InPlace, text.Upgrade = f.fixInput(), !f.input.readsStdin(), upgrade
		text.Piped, text.Files, text.Width = f.input.readsStdin(), in.Set.Texts(), cmp.Or(text.Width, report.LogWidth)
		if f.results.quiet && len(findings) == 0 {
			return nil
		}
		return text.Grouped(w, findings, coverage)
	}
	if err := f.results.save(s, findings, grouped); err != nil {
		return err
	}
	f.results.show(s, findings, grouped)
	if f.suggest {
		err = suggest(findings, s)
	}
	if err == nil && f.results.failed(findings) {
		return errFindings
	}
	return err
}

// fixInput returns the flags that make a fix run on the input that check had.
func (f *checkFlags) fixInput() string {
	var words []string
	for _, path := range f.input.paths {
		words = append(words, "-f", path)
	}
	if f.input.namespace != "" {
		words = append(words, "-n", f.input.namespace)
	}
	for _, path := range f.input.live {
		words = append(words, "--live", path)
	}
	return config.ShellWords(words)
}

func suggest(findings fn.Findings, s streams) error {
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
		return writeStdout(s, [][]byte{[]byte("# meshpatch check found nothing that a function can fix.\n")})
	}
	text, err := config.Pipeline("fixes", steps)
	if err != nil {
		return fmt.Errorf("cannot write the Pipeline: %w", err)
	}
	return writeStdout(s, [][]byte{[]byte(report.Guesses(steps)), text})
}
