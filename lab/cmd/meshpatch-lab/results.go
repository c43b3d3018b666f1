package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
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
	results                       cli.Results
	envoy, output                 string
	noEnvoy, configDump, trustLua bool
	workloads                     []string

	program *envoy.Program
}

func (f *sharedFlags) register(cmd *cobra.Command) {
	f.inputFlags.register(cmd)
	f.results.Register(cmd)
	flags := cmd.Flags()
	f.registerEnvoy(cmd)
	flags.StringVarP(&f.output, "output", "o", "text", "the `format` of the report on stdout: text or json")
}

func (f *sharedFlags) registerEnvoy(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.envoy, "envoy", "", "the `path` of Envoy (default $ENVOY, or envoy on PATH)")
	cmd.Flags().BoolVar(&f.trustLua, "trust-lua", false, "let the manifests' Lua reach files, programs and sockets, with your rights")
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
	if f.output != "text" && f.output != "json" {
		return fmt.Errorf("--output must be text or json, not %q", f.output)
	}
	if err := cmp.Or(f.results.Validate(true), spare("--results-file", f.results.File)); err != nil || f.noEnvoy {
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
	j := &judge.Judge{
		Envoy: f.program, Workloads: f.workloads, ConfigDump: f.configDump, TrustLua: f.trustLua, Report: labreport.Report{Istio: generator.Minor},
	}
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
	if f.results.Quiet {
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
	if failure == nil {
		return f.results.Report(cli.StreamsOf(cmd), findings, report.Text.Lines)
	}
	if f.results.File == "" {
		_ = f.results.Report(cli.StreamsOf(cmd), findings, report.Text.Lines) // the failure decides the exit code
	}
	return &cli.PartialError{Err: cmp.Or(cmd.Context().Err(), failure), Findings: findings}
}
