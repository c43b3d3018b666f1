package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/engine/check"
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
	// Style holds what every format may need to know about the input, and Coverage is set by check.
	Style    report.Text
	Coverage *check.Coverage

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
	target, missing := os.Stat(f.File)
	paths := slices.Concat(t.Files(), more)
	for i := 0; t.Live != nil && i < len(t.Live.Files()); i++ {
		paths = append(paths, t.Live.Files()[i].Path)
	}
	if f.inputs = paths; missing != nil {
		return nil //nolint:nilerr // A file that does not exist is no input.
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && os.SameFile(info, target) {
			return fmt.Errorf("--results-file would overwrite %s, which is an input", path)
		}
	}
	return nil
}

// Failed reports whether the findings fail the command.
func (f *Results) Failed(findings fn.Findings) bool {
	return findings.Count(fn.Error) > 0 || f.Strict && findings.Count(fn.Warning) > 0
}

// TextWriter writes findings in one of the text layouts.
type TextWriter func(report.Text, io.Writer, fn.Findings) error

func (f *Results) write(w io.Writer, style report.Text, findings fn.Findings, text TextWriter) error {
	if f.Quiet {
		findings = findings.Problems()
	}
	switch f.Format {
	case "json":
		return report.JSON(w, findings)
	case "sarif":
		version, _, _ := strings.Cut(f.cmd.Root().Version, " ")
		return report.Text{Inputs: f.inputs}.SARIF(w, findings, version)
	case "markdown":
		return f.Style.Markdown(w, findings, f.Coverage)
	case "github":
		return f.Style.GitHub(w, findings)
	}
	return text(style, w, findings)
}

// save writes the results file, if there is one. It comes before any output, since it can fail.
func (f *Results) save(s Streams, findings fn.Findings, text TextWriter) error {
	switch f.File {
	case "":
		return nil
	case "-":
		var data bytes.Buffer
		return cmp.Or(f.write(&data, textFor(s.Out), findings, text), s.Write(data.Bytes()))
	}
	var data bytes.Buffer
	if err := f.write(&data, textFor(&data), findings, text); err != nil {
		return err
	}
	return driver.Plain(os.WriteFile(f.File, data.Bytes(), 0o666))
}

// Report writes the findings, and returns ErrFindings if they fail the command. A stderr that cannot be written is no reason to fail.
func (f *Results) Report(s Streams, findings fn.Findings, text TextWriter) error {
	if err := f.save(s, findings, text); err != nil {
		return err
	}
	_, _ = s.Err.Write(f.forStderr(s, findings, text))
	if f.Failed(findings) {
		return ErrFindings
	}
	return nil
}

// forStderr still shows the problems beside a results file, so that a failure is never mute.
func (f *Results) forStderr(s Streams, findings fn.Findings, text TextWriter) []byte {
	var data bytes.Buffer
	switch style := textFor(s.Err); {
	case f.File == "":
		_ = f.write(&data, style, findings, text)
	case f.File != "-":
		_ = text(style, &data, findings.Problems())
	}
	return data.Bytes()
}

// Around reports the findings of a delivery. All that can fail comes before it, and nothing is printed unless it succeeds.
func (f *Results) Around(deliver func() error, s Streams, findings fn.Findings) error {
	var stdout bytes.Buffer
	var err error
	if f.File == "-" {
		err = f.write(&stdout, textFor(s.Out), findings, report.Text.Lines)
	} else {
		err = f.save(s, findings, report.Text.Lines)
	}
	if err != nil {
		return err
	}
	stderr := f.forStderr(s, findings, report.Text.Lines)
	if err = deliver(); err != nil && !errors.Is(err, ErrFindings) {
		return err
	}
	_, _ = s.Err.Write(stderr)
	if unwritten := s.Write(stdout.Bytes()); unwritten != nil {
		return unwritten
	}
	return err
}
