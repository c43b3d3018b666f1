package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// PartialError is the error of a command that has found something all the same, which its results file keeps.
type PartialError struct {
	Err      error
	Findings fn.Findings
}

func (f *PartialError) Error() string { return f.Err.Error() }

func (f *PartialError) Unwrap() error { return f.Err }

// saveFailure makes the failure the only result in the command's results file, which would otherwise
// tell of changes that were not made, or hold older results. It reads the flags itself, since the command may not have run.
func saveFailure(cmd *cobra.Command, failure error) {
	f := Results{cmd: cmd}
	f.File, _ = cmd.Flags().GetString("results-file") // "" for a command without the flag
	f.Format, _ = cmd.Flags().GetString("results")
	if f.File == "" || f.File == "-" || !mayOverwrite(f.File, namedPaths(cmd.Flags())) {
		return
	}
	findings := fn.Findings{{Rule: fn.CommandFailed, Severity: fn.Error, Message: failure.Error()}}
	if partial, ok := errors.AsType[*PartialError](failure); ok {
		findings = slices.Concat(partial.Findings, findings)
	}
	if f.save(findings, report.Text.Lines) != nil {
		// A full disk, perhaps. No results are better than wrong ones, and stderr has the failure.
		_ = os.Truncate(f.File, 0)
	}
}

func namedPaths(flags *pflag.FlagSet) []string {
	paths := slices.Clone(flags.Args())
	for _, name := range []string{"filename", "live", "config", "test"} {
		values, _ := flags.GetStringArray(name) // no command has all
		paths = append(paths, values...)
	}
	return paths
}

// mayOverwrite spares what could be an input, since the failure may have come before all input was known.
func mayOverwrite(path string, named []string) bool {
	target, err := os.Stat(path)
	return err != nil || target.Mode().IsRegular() && !driver.MayBeInput(path) && !slices.ContainsFunc(named, leadsTo(target))
}
