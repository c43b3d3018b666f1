package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// saveFailure makes the failure the only result in the command's results file, which would otherwise
// tell of changes that were not made, or hold older results. It reads the flags itself, since the command may not have run.
func saveFailure(cmd *cobra.Command, s streams, failure error) {
	var f resultFlags
	f.file, _ = cmd.Flags().GetString("results-file") // "" for a command without the flag
	f.format, _ = cmd.Flags().GetString("results")
	if f.file == "" || f.file == "-" || !mayOverwrite(f.file, namedPaths(cmd.Flags())) {
		return
	}
	findings := fn.Findings{{Rule: fn.CommandFailed, Severity: fn.Error, Message: failure.Error()}}
	if f.save(s, findings, report.Text.Lines) != nil {
		// A full disk, perhaps. No results are better than wrong ones, and stderr has the failure.
		_ = os.Truncate(f.file, 0)
	}
}

func namedPaths(flags *pflag.FlagSet) []string {
	paths := slices.Clone(flags.Args())
	for _, name := range []string{"filename", "live", "config"} {
		values, _ := flags.GetStringArray(name) // check has no --config
		paths = append(paths, values...)
	}
	return paths
}

// mayOverwrite spares what could be an input, since the failure may have come before all input was known.
func mayOverwrite(path string, named []string) bool {
	target, err := os.Stat(path)
	if err != nil {
		return true
	}
	return target.Mode().IsRegular() && !driver.MayBeInput(path) && !slices.ContainsFunc(named, func(other string) bool {
		info, err := os.Stat(other)
		return err == nil && os.SameFile(info, target)
	})
}
