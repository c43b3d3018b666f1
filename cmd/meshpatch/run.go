package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

type runFlags struct {
	input              cli.Input
	results            cli.Results
	configs            []string
	into               string
	write, diff, check bool
	// beforeOutput lets a host's entry point drop resources after a successful run.
	beforeOutput func(*manifest.Set)
}

func newRunCommand(s cli.Streams) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run (FUNCTION [key=value]... | -c CONFIG)",
		Short: "Run one function or a Pipeline on manifests",
		Long: "Run one function or a Pipeline on manifests. The result goes to stdout as one stream, and findings to stderr.\n" +
			"A key is a dotted path into the function's spec, and commas separate the items of a list.\n\n" + functionTable() +
			"\n\"meshpatch explain FUNCTION\" shows a function's fields.",
		Example: `  meshpatch run enable-iap ports=http2,https -f istio.yaml
  meshpatch run set-response-headers set.x-frame-options=DENY -f manifests/ -w
  meshpatch run target-istio version=1.14-1.22 -f manifests/ --diff
  kustomize build . | meshpatch run -c meshpatch.yaml | kubectl apply -f -`,
		ValidArgsFunction: completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(); err != nil {
				return err
			}
			job, err := f.job(args)
			if err != nil {
				return err
			}
			return f.run(cmd.Context(), job, s)
		},
	}
	f.input.Register(cmd)
	f.input.RegisterSince(cmd, "take only the units that render differently than at a Git `ref`")
	f.results.Register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.configs, "config", "c", nil, "a `file` with one function's config or a Pipeline")
	flags.BoolVarP(&f.write, "write", "w", false, "rewrite the changed files in place")
	flags.BoolVar(&f.diff, "diff", false, "print a unified diff, and write nothing")
	flags.BoolVar(&f.check, "check", false, "exit with 1 if anything would change, and write nothing")
	flags.StringVar(&f.into, "into", "", "the `directory` of the kustomization, chart or manifests that gets generated resources")
	usage := cmd.HelpFunc()
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if name := cmd.Flags().Arg(0); slices.Contains(functionNames(), name) {
			if page, err := answerTo(name, s); err == nil {
				fmt.Fprintf(s.Out, "%s\n\"meshpatch run --help\" lists the flags.\n", page)
				return
			}
		}
		usage(cmd, args)
	})
	return cmd
}

func (f *runFlags) validate() error {
	switch {
	case f.write && (f.diff || f.check):
		return errors.New("--diff and --check write nothing, so they cannot go with -w")
	case f.into != "" && !f.write && !f.diff && !f.check:
		return errors.New("--into says where files go, so it needs -w, --diff or --check")
	case f.write && f.input.ReadsStdin():
		return errors.New("-w rewrites files, not stdin; name them with -f")
	}
	return f.results.Validate(f.diff || !f.write && !f.check)
}

func (f *runFlags) job(args []string) (*config.Job, error) {
	switch {
	case len(f.configs) > 1:
		return nil, errors.New("-c takes one file; put several configs in it with --- between them, or in a Pipeline")
	case len(f.configs) == 1 && len(args) > 0:
		return nil, fmt.Errorf("unexpected %q: with -c the function and its fields are in the file, and input files go after -f", args[0])
	case len(f.configs) == 1:
		return loadConfig(&f.input, f.configs[0])
	case len(args) == 0:
		return nil, errors.New("name a function or give a config with -c; the functions are:\n" + functionTable())
	}
	return config.FromPairs(args[0], args[1:], functions.All())
}

// loadConfig applies the limit on input to the config by itself.
func loadConfig(input *cli.Input, path string) (*config.Job, error) {
	if path == "" || path == "-" {
		return nil, errors.New("-c needs the name of a file; stdin is for the manifests")
	}
	in, err := input.Reader()
	if err != nil {
		return nil, err
	}
	data, err := in.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return config.Load(path, data, functions.All())
}

func (f *runFlags) run(ctx context.Context, job *config.Job, s cli.Streams) error {
	t, err := f.open(ctx, job, s)
	if err == nil {
		err = f.results.Spare(t, f.configs...)
	}
	if err != nil {
		return err
	}
	findings, deliver, err := f.prepare(ctx, job, t, s)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if !f.results.Failed(findings) {
		return f.results.Around(deliver, s, findings, report.Text.Lines)
	}
	err = f.results.Report(s, findings.Problems(), report.Text.Lines)
	// Any other format is for a program, which may be reading stderr.
	if f.write && errors.Is(err, cli.ErrFindings) && (f.results.Format == "text" || f.results.File != "") {
		fmt.Fprintln(s.Err, "Nothing was written.")
	}
	return err
}

func (f *runFlags) open(ctx context.Context, job *config.Job, s cli.Streams) (*engine.Tree, error) {
	input := f.input
	if len(input.Paths)+len(input.Rendered) == 0 && !cli.IsTerminal(s.In) {
		input.Paths = []string{"-"}
	}
	if f.write || f.diff || f.check {
		input.NoRender = input.NoRender || job.Check != nil
		return input.Open(ctx, s, tree.Edit, job.InputFiles()...)
	}
	// A config names files for kustomize's generators to merge, so they count as sources only if they may be rewritten.
	input.Rendered = slices.Concat(input.Rendered, job.InputFiles())
	return input.Open(ctx, s, tree.Print)
}

// prepare builds the whole output in memory, and returns the step that delivers it.
func (f *runFlags) prepare(ctx context.Context, job *config.Job, t *engine.Tree, s cli.Streams) (fn.Findings, func() error, error) {
	if t.Mode == tree.Edit {
		findings, changes, err := t.Run(job, f.into)
		if f.write {
			return findings, func() error { return writeFiles(ctx, changes, s) }, err
		}
		return findings, func() error { return f.compare(changes, s) }, err
	}
	findings, set, err := t.Patch(job)
	if err != nil || f.results.Failed(findings) {
		return findings, nil, err
	}
	if f.beforeOutput != nil {
		f.beforeOutput(set)
	}
	pieces, err := set.Stream()
	return findings, func() error { return s.Write(pieces...) }, err
}

func writeFiles(ctx context.Context, changes []driver.Change, s cli.Streams) error {
	writing.Store(true)
	bar := cli.NewProgress(s)
	defer bar.Clear()
	return driver.Write(ctx, changes, bar.Counter("prepared %d files"))
}

func (f *runFlags) compare(changes []driver.Change, s cli.Streams) error {
	var diffs [][]byte
	for _, change := range changes {
		if f.diff {
			diffs = append(diffs, change.Diff())
		} else if f.results.Format == "text" {
			fmt.Fprintf(s.Err, "%s would change\n", report.Printable(change.Path))
		}
	}
	if err := s.Write(diffs...); err != nil || !f.check || len(changes) == 0 {
		return err
	}
	return cli.ErrFindings
}
