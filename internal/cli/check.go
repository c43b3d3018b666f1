package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/tree"
)

// Check is the command "check".
type Check struct {
	// Extra, if set, adds a program's own findings to those of each part of a cluster. The flags apply to them too.
	Extra engine.Judge
	// ExtraRules are the rules of those findings.
	ExtraRules fn.Rules
	// OnlyExtra leaves out meshpatch's own rules.
	OnlyExtra bool

	input   Input
	results Results
	config  check.Config
	suggest bool
}

// Command returns the command with its flags.
func (c *Check) Command() *cobra.Command {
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
			c.input.Paths = append(c.input.Paths, paths...)
			return c.run(cmd.Context(), StreamsOf(cmd))
		},
	}
	c.input.Register(cmd)
	c.input.RegisterSince(cmd, "report only the findings that are new since a Git `ref`")
	c.results.Register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.config.Istio, "istio", "", "the Istio `version`, or a range such as 1.14-1.22 or 1.22-latest (default: that of the istiod in the input)")
	flags.StringSliceVar(&c.config.Ignore, "ignore", nil, "finding `codes` to leave out")
	flags.StringSliceVar(&c.config.Only, "only", nil, "report only these finding codes or `topics`: "+strings.Join(check.TopicNames(), ", "))
	flags.BoolVar(&c.config.Ambient, "ambient", false, "also report what would stop applying, or need a waypoint, if the sidecars were gone")
	flags.BoolVar(&c.suggest, "suggest", false, "print the Pipeline config that fixes what was found")
	_ = cmd.RegisterFlagCompletionFunc("ignore", func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return CompleteCodes(c.catalog()), cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("only", func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return append(check.TopicNames(), CompleteCodes(c.catalog())...), cobra.ShellCompDirectiveNoFileComp
	})
	return cmd
}

// catalog is only for the codes.
func (c *Check) catalog() fn.Catalog {
	catalog := functions.All()
	catalog.Checks = append(slices.Clip(catalog.Checks), &fn.Check{Rules: &c.ExtraRules})
	return catalog
}

// CompleteCodes offers each code with its summary.
func CompleteCodes(catalog fn.Catalog) []cobra.Completion {
	return lists.Map(catalog.Rules(), func(rule *fn.Rule) cobra.Completion { return cobra.CompletionWithDesc(rule.Code, rule.Summary) })
}

func (c *Check) run(ctx context.Context, s Streams) error {
	if err := errors.Join(c.results.Validate(c.suggest), c.config.Validate(c.catalog())); err != nil {
		return err
	}
	if !c.suggest {
		c.results.File = cmp.Or(c.results.File, "-")
	}
	t, err := c.input.Open(ctx, s, tree.Check)
	if err == nil {
		err = c.results.Spare(t)
	}
	if err != nil {
		return err
	}
	if c.OnlyExtra {
		t.Catalog = fn.Catalog{}
	}
	result, err := t.Check(ctx, engine.CheckOptions{Config: c.config, Since: c.input.Since, Extra: c.Extra})
	if err != nil {
		return err
	}
	findings := result.Findings
	if err := c.requireInput(result.Coverage); err != nil {
		return err
	}
	c.results.Style = report.Text{
		InputFlags: c.input.Flags(), InPlace: !c.input.ReadsStdin(), Piped: c.input.ReadsStdin(),
		Upgrades: result.Upgrades, Coverage: &result.Coverage, Files: texts(t, findings),
	}
	grouped := func(text report.Text, findings fn.Findings) string {
		if c.results.Quiet && len(findings) == 0 {
			return ""
		}
		style := c.results.Style
		style.Colour, style.Width = text.Colour, cmp.Or(text.Width, report.LogWidth)
		return style.Grouped(findings)
	}
	err = c.results.Report(s, findings, grouped)
	if c.suggest && (err == nil || errors.Is(err, ErrFindings)) {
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
func (c *Check) requireInput(coverage check.Coverage) error {
	switch {
	case coverage.Resources+coverage.Units+coverage.UnrenderedUnits > 0:
		return nil
	case len(c.input.Paths) == 0 && len(c.input.Live) > 0:
		return errors.New("--live only gives a dump to compare against; name the manifests with -f, or the dump itself if you have none")
	}
	return errors.New("the input holds no Kubernetes resources; did the command that renders it fail?")
}

func suggest(findings fn.Findings, s Streams) error {
	fixable := lists.Filter(findings, func(f *fn.Finding) bool { return f.Fix != nil })
	steps := lists.UniqueBy(lists.Map(fixable, func(f *fn.Finding) fn.Step { return *f.Fix }), config.Command)
	if len(steps) == 0 {
		return s.Write([]byte("# meshpatch check found nothing that a function can fix.\n"))
	}
	text, err := config.Pipeline("fixes", steps)
	if err != nil {
		return err
	}
	return s.Write([]byte(report.Guesses(steps)), text)
}
