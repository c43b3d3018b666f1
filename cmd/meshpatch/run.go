package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

type runFlags struct {
	input              inputFlags
	results            resultFlags
	configs            []string
	write, diff, check bool
	// beforeOutput lets a host's entry point drop resources after a successful run.
	beforeOutput func(*manifest.Set)
}

func newRunCommand(s streams) *cobra.Command {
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
		RunE: func(_ *cobra.Command, args []string) error {
			if err := f.validate(); err != nil {
				return err
			}
			job, err := f.job(args)
			if err != nil {
				return err
			}
			if f.input.purpose = driver.ToStream; f.write || f.diff || f.check {
				f.input.purpose = driver.ToEdit
			}
			return f.run(job, s)
		},
	}
	f.input.register(cmd)
	f.results.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.configs, "config", "c", nil, "a `file` with one function's config or a Pipeline")
	flags.BoolVarP(&f.write, "write", "w", false, "rewrite the changed files in place")
	flags.BoolVar(&f.diff, "diff", false, "print a unified diff, and write nothing")
	flags.BoolVar(&f.check, "check", false, "exit with 1 if anything would change, and write nothing")
	usage := cmd.HelpFunc()
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if name := cmd.Flags().Arg(0); slices.Contains(functionNames(), name) {
			if page, err := answerTo(name, s); err == nil {
				fmt.Fprintf(s.out, "%s\n\"meshpatch run --help\" lists the flags.\n", page)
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
	case f.write && f.input.readsStdin():
		return errors.New("-w rewrites files, not stdin; name them with -f")
	}
	return f.results.validate(f.diff || !f.write && !f.check)
}

func (f *runFlags) job(args []string) (*config.Job, error) {
	switch {
	case len(f.configs) > 1:
		return nil, errors.New("-c takes one file; put several configs in it with --- between them, or in a Pipeline")
	case len(f.configs) == 1 && len(args) > 0:
		return nil, fmt.Errorf("unexpected %q: with -c the function and its fields are in the file, and input files go after -f", args[0])
	case len(f.configs) == 1:
		return f.input.loadConfig(f.configs[0])
	case len(args) == 0:
		return nil, errors.New("name a function or give a config with -c; the functions are:\n" + functionTable())
	}
	return config.FromPairs(args[0], args[1:], functions.All())
}

// loadConfig applies the limit on input to the config by itself.
func (f *inputFlags) loadConfig(path string) (*config.Job, error) {
	if path == "" || path == "-" {
		return nil, errors.New("-c needs the name of a file; stdin is for the manifests")
	}
	in, err := f.empty()
	if err != nil {
		return nil, err
	}
	data, err := in.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return config.Load(path, data, functions.All())
}

func (f *runFlags) run(job *config.Job, s streams) error {
	if f.input.purpose == driver.ToEdit && job.Check == nil {
		if t, err := f.input.openTree(s, job.InputFiles()); err != nil {
			return err
		} else if t != nil {
			return f.runOnTree(job, t, s)
		}
	}
	in, input, err := f.input.load(s, job.InputFiles())
	if err != nil {
		return err
	}
	if err := f.results.spares(input, f.configs); err != nil {
		return err
	}
	findings, err := job.Run(input)
	if err != nil {
		return err
	}
	deliver := func() error { return errFindings }
	if f.results.failed(findings) {
		findings = findings.Problems()
	} else if deliver, err = f.prepare(in, s); err != nil {
		return err
	}
	return f.results.around(deliver, s, findings)
}

func (f *runFlags) runOnTree(job *config.Job, t *engine.Tree, s streams) error {
	live, err := f.input.loadLive(s)
	if err == nil {
		err = f.results.spares(fn.Input{Live: live}, slices.Concat(f.configs, t.Files()))
	}
	if err != nil {
		return err
	}
	findings, changes, err := t.Run(job, live)
	if err != nil {
		return err
	}
	if f.results.failed(findings) {
		return f.results.around(func() error { return errFindings }, s, findings.Problems())
	}
	return f.results.around(f.delivery(changes, s), s, findings)
}

// prepare builds the whole output in memory, and returns the step that delivers it.
func (f *runFlags) prepare(in *driver.Input, s streams) (deliver func() error, err error) {
	if f.beforeOutput != nil {
		f.beforeOutput(in.Set)
	}
	if !f.write && !f.diff && !f.check {
		pieces, err := in.Set.Stream()
		return func() error { return writeStdout(s, pieces) }, err
	}
	changes, err := in.Changes()
	return f.delivery(changes, s), err
}

func (f *runFlags) delivery(changes []driver.Change, s streams) func() error {
	if f.write {
		return func() error { return writeFiles(changes, s) }
	}
	return func() error { return f.compare(changes, s) }
}

func writeFiles(changes []driver.Change, s streams) error {
	// The signals stay caught until the process ends: one that came after the renames would fake a failure.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	bar := newProgress(s, "prepared %d files")
	defer bar.clear()
	return driver.Write(ctx, changes, bar.update)
}

func (f *runFlags) compare(changes []driver.Change, s streams) error {
	var diffs [][]byte
	for _, change := range changes {
		if f.diff {
			diffs = append(diffs, change.Diff())
		} else if f.results.format == "text" {
			fmt.Fprintf(s.err, "%s would change\n", report.Printable(change.Path))
		}
	}
	if err := writeStdout(s, diffs); err != nil || !f.check || len(changes) == 0 {
		return err
	}
	return errFindings
}

func writeStdout(s streams, pieces [][]byte) error {
	if err := driver.WritePieces(s.out, pieces); err != nil {
		return fmt.Errorf("the output is incomplete: %w", driver.Plain(err))
	}
	return nil
}
