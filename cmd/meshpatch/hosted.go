package main

import (
	"errors"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/driver"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/krm"
	"meshpatch.dev/meshpatch/internal/report"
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
	pieces, runErr := krm.Processor{
		Definitions: functions.All(),
		ReadFile:    in.ReadFile,
		Report:      func(findings fn.Findings) { _ = report.Text{}.Lines(s.err, findings.Problems()) },
	}.Execute(data)
	if err := writeStdout(s, pieces); err != nil {
		return err
	}
	if errors.Is(runErr, krm.ErrFindings) {
		return errFindings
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
