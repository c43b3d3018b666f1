package main

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/released"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

func releases(t *testing.T) released.Releases { return released.Open(t, "../../..") }

func TestReleasedNamesRemain(t *testing.T) {
	lines := slices.Concat(
		released.Commands(newRootCommand()),
		released.Fields(suite.Kind, reflect.TypeFor[suite.Spec]()),
		released.Fields("Report", reflect.TypeFor[labreport.Report]()),
	)
	for _, rule := range finding.Rules {
		lines = append(lines, "code "+rule.Code)
	}
	releases(t).HoldContract(t, "lab/contract.txt", lines)
}

func TestReleasedTestsLoad(t *testing.T) {
	releases(t).Each(t, "lab/tests/*.yaml", func(t *testing.T, path string) {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = suite.Load(path, data)
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestReleasedCommandsBehaveTheSameWithoutEnvoy(t *testing.T) {
	t.Setenv("PATH", "")
	t.Setenv("ENVOY", "")
	releases(t).HoldCommands(t, "lab/commands.tsv", func(t *testing.T, stdin, args string) (int, string, string) {
		var stdout, stderr strings.Builder
		code := cli.Execute(t.Context(), newRootCommand(), strings.Fields(args), cli.Streams{In: strings.NewReader(stdin), Out: &stdout, Err: &stderr})
		return code, stdout.String(), stderr.String()
	})
}
