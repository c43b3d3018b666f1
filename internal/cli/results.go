package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// ResultFormats lists the values of --results.
var ResultFormats = []string{"text", "json", "sarif", "markdown", "github"}

// Results holds the flags that say how to report findings.
type Results struct {
	Format, File  string
	Strict, Quiet bool
	// Style holds what every format may need to know about the input.
	Style report.Text

	cmd *cobra.Command
	// inputs holds the paths of the files that were read.
	inputs []string
}

// Register adds the flags to a command.
func (f *Results) Register(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.Format, "results", "text", "the `format` of findings: text, json, sarif, markdown or github")
	flags.StringVar(&f.File, "results-file", "", "write findings to a `file`, or with - to stdout")
	flags.BoolVar(&f.Strict, "strict", false, "warnings fail the run")
	flags.BoolVarP(&f.Quiet, "quiet", "q", false, "show only warnings and errors")
	_ = cmd.RegisterFlagCompletionFunc("results", cobra.FixedCompletions(ResultFormats, cobra.ShellCompDirectiveNoFileComp))
}

// Validate checks the flags. stdoutTaken is true if the command prints something else there.
func (f *Results) Validate(stdoutTaken bool) error {
	if !slices.Contains(ResultFormats, f.Format) {
		return fmt.Errorf("--results must be text, json, sarif, markdown or github, not %q", f.Format)
	}
	if f.File == "-" && stdoutTaken {
		return fmt.Errorf("--results-file - needs stdout, which this command already uses; name a file")
	}
	return nil
}

// Spare notes the files that were read, those of the tree and some more, and refuses one of them as the results file.
func (f *Results) Spare(t *engine.Tree, more ...string) error {
	f.inputs = slices.Concat(t.Files(), more)
	for i := 0; t.Live != nil && i < len(t.Live.Files()); i++ {
		f.inputs = append(f.inputs, t.Live.Files()[i].Path)
	}
	if target, err := os.Stat(f.File); err == nil && target.Mode().IsRegular() {
		if path, found := lists.Find(f.inputs, leadsTo(target)); found {
			return fmt.Errorf("--results-file would overwrite %s, which is an input", path)
		}
	}
	return nil
}

func leadsTo(target os.FileInfo) func(path string) bool {
	return func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, target)
	}
}

// Failed reports whether the findings fail the command.
func (f *Results) Failed(findings fn.Findings) bool {
	return findings.Count(fn.Error) > 0 || f.Strict && findings.Count(fn.Warning) > 0
}

// Layout is one of the ways to write findings as text.
type Layout func(report.Text, fn.Findings) string

func (f *Results) format(style report.Text, findings fn.Findings, layout Layout) string {
	if f.Quiet {
		findings = findings.Problems()
	}
	switch f.Format {
	case "json":
		return report.JSON(report.Results(findings))
	case "sarif":
		version, _, _ := strings.Cut(f.cmd.Root().Version, " ")
		return report.SARIF(findings, f.inputs, version)
	case "markdown":
		return f.Style.Markdown(findings)
	case "github":
		return f.Style.GitHub(findings)
	}
	return layout(style, findings)
}

// save writes the results file.
func (f *Results) save(findings fn.Findings, layout Layout) error {
	return driver.Plain(os.WriteFile(f.File, []byte(f.format(textFor(nil), findings, layout)), 0o666))
}

// Report writes the findings, and returns ErrFindings if they fail the command.
func (f *Results) Report(s Streams, findings fn.Findings, layout Layout) error {
	return f.Around(func() error { return nil }, s, findings, layout)
}

// Around is Report for a command that has something to deliver, unless the findings fail it.
// All that can fail comes before the delivery, and nothing is printed if that fails. A stderr that cannot be written is no reason to fail.
func (f *Results) Around(deliver func() error, s Streams, findings fn.Findings, layout Layout) error {
	var stdout, stderr string
	switch f.File {
	case "":
		stderr = f.format(textFor(s.Err), findings, layout)
	case "-":
		stdout = f.format(textFor(s.Out), findings, layout)
	default:
		if err := f.save(findings, layout); err != nil {
			return err
		}
		// The problems are still shown, so that a failure is never mute.
		stderr = layout(textFor(s.Err), findings.Problems())
	}
	err := ErrFindings
	if !f.Failed(findings) {
		err = deliver()
	}
	if err != nil && !errors.Is(err, ErrFindings) {
		return err
	}
	fmt.Fprint(s.Err, stderr)
	return cmp.Or(s.Write([]byte(stdout)), err)
}
