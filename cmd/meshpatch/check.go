package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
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
		Example: `  meshpatch check --istio 1.22-latest .               # kustomizations, charts and manifests
  meshpatch check --since origin/main --results markdown .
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

func (f *checkFlags) run(s streams) error {
	if err := errors.Join(f.results.validate(f.suggest), f.config.Validate(functions.All())); err != nil {
		return err
	}
	result, texts, err := f.judge(s)
	if err != nil {
		return err
	}
	findings, coverage := result.Findings, result.Coverage
	if err := f.requireInput(coverage); err != nil {
		return err
	}
	style := report.Text{InputFlags: f.fixInput(), InPlace: !f.input.readsStdin(), Piped: f.input.readsStdin(), Upgrades: result.Upgrades, Files: texts}
	f.results.style, f.results.coverage = style, &coverage
	grouped := func(text report.Text, w io.Writer, findings fn.Findings) error {
		style.Colour, style.Width = text.Colour, cmp.Or(text.Width, report.LogWidth)
		if f.results.quiet && len(findings) == 0 {
			return nil
		}
		return style.Grouped(w, findings, coverage)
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

// judge also gives a way to get the text of each file that a finding points into.
func (f *checkFlags) judge(s streams) (result check.Result, texts map[string]func() []byte, err error) {
	t, err := f.input.openTree(s, nil)
	if err != nil {
		return result, nil, err
	}
	var in fn.Input
	var sources []string
	if t == nil {
		_, in, err = f.input.load(s, nil)
	} else {
		in.Set, sources = t.Input.Set, t.Files()
		in.Live, err = f.input.loadLive(s)
	}
	if err == nil {
		err = f.results.spares(in, sources)
	}
	switch {
	case err != nil:
		return result, nil, err
	case t == nil:
		result, err = f.config.Judge(functions.All(), in)
	default:
		result, err = t.Check(f.config, in.Live)
	}
	texts = in.Set.Texts()
	for _, finding := range result.Findings {
		if path := finding.Origin().Path; texts[path] == nil {
			texts[path] = func() []byte {
				data, _ := os.ReadFile(path) // without it no line is shown
				return data
			}
		}
	}
	return result, texts, err
}

// requireInput refuses what a failed render leaves. A tree that could not be rendered at all gets its warnings.
func (f *checkFlags) requireInput(coverage check.Coverage) error {
	switch {
	case coverage.Resources+coverage.Units+coverage.UnrenderedUnits+coverage.UnchangedUnits > 0:
		return nil
	case len(f.input.paths) == 0 && len(f.input.live) > 0:
		return errors.New("--live only gives a dump to compare against; name the manifests with -f, or the dump itself if you have none")
	}
	return errors.New("the input holds no Kubernetes resources; did the command that renders it fail?")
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
	for _, glob := range f.input.exclude {
		words = append(words, "--exclude", glob)
	}
	if f.input.since != "" {
		words = append(words, "--since", f.input.since)
	}
	if f.input.noRender {
		words = append(words, "--no-render")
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
