package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var resultFormats = []string{"text", "json", "sarif", "markdown", "github"}

// resultFlags say how to report findings.
type resultFlags struct {
	format, file  string
	strict, quiet bool
	// style holds what every format may need to know about the input, and coverage is set by check.
	style    report.Text
	coverage *check.Coverage
	// inputs holds the paths of the files that were read.
	inputs []string
}

func (f *resultFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.format, "results", "text", "the `format` of findings: text, json, sarif, markdown or github")
	flags.StringVar(&f.file, "results-file", "", "write findings to a `file` instead of stderr, or with - to stdout")
	flags.BoolVar(&f.strict, "strict", false, "warnings fail the run")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show only warnings and errors")
	_ = cmd.RegisterFlagCompletionFunc("results", cobra.FixedCompletions(resultFormats, cobra.ShellCompDirectiveNoFileComp))
}

func (f *resultFlags) validate(stdoutTaken bool) error {
	if !slices.Contains(resultFormats, f.format) {
		return fmt.Errorf("--results must be text, json, sarif, markdown or github, not %q", f.format)
	}
	if f.file == "-" && stdoutTaken {
		return fmt.Errorf("--results-file - needs stdout, which this command already uses; name a file")
	}
	return nil
}

// spares notes the files that were read, and refuses one of them as the results file.
func (f *resultFlags) spares(in fn.Input, paths []string) error {
	target, missing := os.Stat(f.file)
	for _, set := range []*manifest.Set{in.Set, in.Live} {
		for i := 0; set != nil && i < len(set.Files()); i++ {
			paths = append(paths, set.Files()[i].Path)
		}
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

func (f *resultFlags) failed(findings fn.Findings) bool {
	return findings.Count(fn.Error) > 0 || f.strict && findings.Count(fn.Warning) > 0
}

// textWriter writes findings in one of the text layouts.
type textWriter func(report.Text, io.Writer, fn.Findings) error

func (f *resultFlags) write(w io.Writer, style report.Text, findings fn.Findings, text textWriter) error {
	if f.quiet {
		findings = findings.Problems()
	}
	switch f.format {
	case "json":
		return report.JSON(w, findings)
	case "sarif":
		return report.Text{Inputs: f.inputs}.SARIF(w, findings, buildVersion())
	case "markdown":
		return f.style.Markdown(w, findings, f.coverage)
	case "github":
		return f.style.GitHub(w, findings)
	}
	return text(style, w, findings)
}

// save writes the results file, if there is one. It comes before any output, since it can fail.
func (f *resultFlags) save(s streams, findings fn.Findings, text textWriter) error {
	switch f.file {
	case "":
		return nil
	case "-":
		return f.write(s.out, textFor(s.out), findings, text)
	}
	var data bytes.Buffer
	if err := f.write(&data, textFor(&data), findings, text); err != nil {
		return err
	}
	return driver.Plain(os.WriteFile(f.file, data.Bytes(), 0o666))
}

// show writes to stderr. Beside a results file it still shows the problems, so that a failure is never mute.
// A stderr that cannot be written is no reason to fail.
func (f *resultFlags) show(s streams, findings fn.Findings, text textWriter) {
	_, _ = s.err.Write(f.forStderr(s, findings, text))
}

func (f *resultFlags) forStderr(s streams, findings fn.Findings, text textWriter) []byte {
	var data bytes.Buffer
	switch style := textFor(s.err); {
	case f.file == "":
		_ = f.write(&data, style, findings, text)
	case f.file != "-":
		_ = text(style, &data, findings.Problems())
	}
	return data.Bytes()
}

// around reports the findings of a delivery. All that can fail comes before it, and nothing is printed unless it succeeds.
func (f *resultFlags) around(deliver func() error, s streams, findings fn.Findings) error {
	var stdout bytes.Buffer
	var err error
	if f.file == "-" {
		err = f.write(&stdout, textFor(s.out), findings, report.Text.Lines)
	} else {
		err = f.save(s, findings, report.Text.Lines)
	}
	if err != nil {
		return err
	}
	stderr := f.forStderr(s, findings, report.Text.Lines)
	if err = deliver(); err != nil && !errors.Is(err, errFindings) {
		return err
	}
	_, _ = s.err.Write(stderr)
	if unwritten := writeStdout(s, [][]byte{stdout.Bytes()}); unwritten != nil {
		return unwritten
	}
	return err
}
