package main

import (
	"errors"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/host/krm"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// runResourceList is the KRM function, as kpt and kustomize call it.
func runResourceList(s streams) error {
	in, err := new(inputFlags).empty()
	if err != nil {
		return err
	}
	data, err := in.ReadAll(driver.StdinName, s.in)
	if err != nil {
		return err
	}
	// kpt prints both the results and stderr, and kustomize only stderr.
	processor, showsResults := krm.Processor{Catalog: functions.All(), ReadFile: in.ReadFile}, krm.SentByKpt(data)
	if !showsResults {
		processor.Report = func(findings fn.Findings) { _ = report.Text{}.Lines(s.err, findings.Problems()) }
	}
	pieces, runErr := processor.Execute(data)
	if err := writeStdout(s, pieces); err != nil {
		return err
	}
	const seeResults = "nothing was changed; the results say why"
	switch {
	case errors.Is(runErr, krm.ErrFindings) && showsResults:
		fmt.Fprintln(s.err, "meshpatch:", seeResults)
		return errFindings
	case errors.Is(runErr, krm.ErrFindings):
		return errFindings
	case runErr != nil && showsResults && slices.ContainsFunc(pieces, func(piece []byte) bool { return len(piece) > 0 }):
		return errors.New(seeResults)
	}
	return runErr
}

// runLegacyPlugin is kustomize's legacy exec plugin: the config's path as the argument, and a plain stream.
func runLegacyPlugin(configPath string, s streams) error {
	job, err := new(inputFlags).loadConfig(configPath)
	if err != nil {
		return err
	}
	flags := runFlags{results: resultFlags{quiet: true}, beforeOutput: krm.RemoveGuards}
	return flags.run(job, s)
}
