package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/lab/internal/envoy"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/generator"
	"meshpatch.dev/meshpatch/lab/internal/judge"
)

// sharedFlags are those of every command.
type sharedFlags struct {
	inputFlags
	envoy, output, results, resultsFile string
	noEnvoy, configDump, strict, quiet  bool
	workloads                           []string

	program *envoy.Program
}

func (f *sharedFlags) register(cmd *cobra.Command) {
	f.inputFlags.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.envoy, "envoy", "", "the `path` of Envoy (default $ENVOY, or envoy on PATH)")
	flags.StringVarP(&f.output, "output", "o", "text", "the `format` of the report on stdout: text or json")
	flags.StringVar(&f.results, "results", "text", "the `format` of findings: text, json, sarif, markdown or github")
	flags.StringVar(&f.resultsFile, "results-file", "", "write findings to a `file` instead of stderr")
	flags.BoolVar(&f.strict, "strict", false, "exit with 1 on a warning too")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show only the findings")
}

// registerOptionalEnvoy adds the flags of the commands that can do without Envoy.
func (f *sharedFlags) registerOptionalEnvoy(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.noEnvoy, "no-envoy", false, "only generate the config")
	cmd.Flags().StringArrayVar(&f.workloads, "workload", nil, "only the proxy of this `NAMESPACE/NAME`; repeatable")
}

func (f *sharedFlags) registerConfigDump(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.configDump, "config-dump", false, "also print each proxy's listeners, routes, clusters and extension configs")
}

// prepare checks the flags, and looks for Envoy.
func (f *sharedFlags) prepare(cmd *cobra.Command, needsEnvoy bool) (err error) {
	switch {
	case f.output != "text" && f.output != "json":
		return fmt.Errorf("--output must be text or json, not %q", f.output)
	case !slices.Contains([]string{"text", "json", "sarif", "markdown", "github"}, f.results):
		return fmt.Errorf("--results must be text, json, sarif, markdown or github, not %q", f.results)
	case f.resultsFile == "-":
		return errors.New("--results-file - needs stdout, which this command already uses; name a file")
	}
	if err := spare("--results-file", f.resultsFile); err != nil || f.noEnvoy {
		return err
	}
	if f.program, err = envoy.Find(cmd.Context(), f.envoy); errors.Is(err, envoy.ErrNotFound) && !needsEnvoy {
		return nil
	}
	return err
}

// spare refuses to write over manifests or a Test.
func spare(flag, path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && driver.MayBeInput(path) {
		return fmt.Errorf("%s would overwrite %s, which holds resources", flag, path)
	}
	return nil
}

func (f *sharedFlags) newJudge() *judge.Judge {
	j := &judge.Judge{Envoy: f.program, Workloads: f.workloads, ConfigDump: f.configDump, Report: labreport.Report{Istio: generator.Minor}}
	if f.program == nil && !f.noEnvoy {
		j.Add(finding.New(finding.EnvoyMissing, fn.Place{}, "the config was generated but not loaded, because %v", envoy.ErrNotFound))
	}
	return j
}

// print writes a report to stdout.
func (f *sharedFlags) print(cmd *cobra.Command, r *labreport.Report, text func(*printer, *labreport.Report)) error {
	if f.output == "json" {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	if f.quiet {
		return nil
	}
	var p printer
	text(&p, r)
	p.standIns(r)
	_, err := p.WriteTo(cmd.OutOrStdout())
	return err
}

// finish writes the findings, and gives the command's error.
func (f *sharedFlags) finish(cmd *cobra.Command, findings fn.Findings, failure error) error {
	if failure != nil && f.resultsFile != "" {
		// Older results must not pass for those of this command.
		failed := finding.New(fn.CommandFailed, fn.Place{}, "%v", failure)
		return errors.Join(failure, f.save(append(slices.Clone(findings), failed)))
	}
	stderr, format := cmd.ErrOrStderr(), f.results
	if f.resultsFile != "" {
		failure, format = f.save(findings), "text"
	}
	// A stderr that cannot be written is no reason to fail.
	_ = writeFindings(stderr, format, findings)
	if failure == nil && (findings.Count(fn.Error) > 0 || f.strict && findings.Count(fn.Warning) > 0) {
		return errFindings
	}
	return failure
}

func (f *sharedFlags) save(findings fn.Findings) error {
	var data bytes.Buffer
	return cmp.Or(writeFindings(&data, f.results, findings), driver.Plain(os.WriteFile(f.resultsFile, data.Bytes(), 0o666)))
}

func writeFindings(w io.Writer, format string, findings fn.Findings) error {
	switch format {
	case "json":
		return report.JSON(w, findings)
	case "sarif":
		return report.SARIF(w, findings, version)
	case "markdown":
		return report.Text{}.Markdown(w, findings, nil)
	case "github":
		return report.Text{}.GitHub(w, findings)
	}
	return report.Text{Colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}.Lines(w, findings)
}

func isTerminal[S any](stream S) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
