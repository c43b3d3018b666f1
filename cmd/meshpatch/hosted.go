package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/host/krm"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// runResourceList is the KRM function, as kpt and kustomize call it.
func runResourceList(s cli.Streams) error {
	in, err := new(cli.Input).Reader()
	if err != nil {
		return err
	}
	data, err := in.ReadAll(driver.StdinName, s.In)
	if err != nil {
		return err
	}
	// kpt prints both the results and stderr, and kustomize only stderr.
	processor, showsResults := krm.Processor{Catalog: functions.All(), ReadFile: in.ReadFile}, krm.SentByKpt(data)
	if !showsResults {
		processor.Report = func(findings fn.Findings) { fmt.Fprint(s.Err, report.Text{}.Lines(findings.Problems())) }
	}
	pieces, runErr := processor.Execute(data)
	if err := s.Write(pieces...); err != nil {
		return err
	}
	const seeResults = "nothing was changed; the results say why"
	switch {
	case errors.Is(runErr, krm.ErrFindings) && showsResults:
		fmt.Fprintln(s.Err, "meshpatch:", seeResults)
		return cli.ErrFindings
	case errors.Is(runErr, krm.ErrFindings):
		return cli.ErrFindings
	case runErr != nil && showsResults && slices.ContainsFunc(pieces, func(piece []byte) bool { return len(piece) > 0 }):
		return errors.New(seeResults)
	}
	return runErr
}

// runLegacyPlugin is kustomize's legacy exec plugin: the config's path as the argument, and a plain stream.
func runLegacyPlugin(ctx context.Context, configPath string, s cli.Streams) error {
	job, err := loadConfig(new(cli.Input), configPath)
	if err != nil {
		return err
	}
	flags := runFlags{input: cli.Input{Rendered: []string{"-"}}, results: cli.Results{Quiet: true}, beforeOutput: krm.RemoveGuards}
	return flags.run(ctx, job, s)
}
