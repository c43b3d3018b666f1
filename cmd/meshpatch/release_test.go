package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/testing/released"
)

// The Go API. Removing it, or changing its type, stops this file from compiling.
var _ func() framework.ResourceListProcessor = functions.Processor

func releases(t *testing.T) released.Releases { return released.Open(t, "../..") }

func TestReleasedNamesRemain(t *testing.T) {
	lines := slices.Concat(
		released.Commands(newRootCommand(cli.Streams{})),
		released.Fields("Check", reflect.TypeFor[check.Config]()),
		released.Fields("Repository", reflect.TypeFor[config.Repository]()),
	)
	for _, definition := range functions.Definitions {
		lines = append(lines, "function "+definition.Kind+" "+definition.Name())
		lines = append(lines, released.Fields(definition.Kind, reflect.TypeOf(definition.New()))...)
	}
	for _, rule := range functions.All().Rules() {
		lines = append(lines, "code "+rule.Code)
	}
	releases(t).HoldContract(t, "contract.txt", lines)
}

func TestReleasedConfigsLoad(t *testing.T) {
	releases(t).Each(t, "configs/*.yaml", func(t *testing.T, path string) {
		if got := meshpatch(gateway, "run -c", path); got.code == exitUsage {
			t.Error(got.err)
		}
	})
}

// The changelog can let a run correct what a release wrote. It cannot let the run fail on it.
func TestSecondRunOverReleasedOutputChangesNothing(t *testing.T) {
	all := releases(t)
	all.Each(t, "stored/*", func(t *testing.T, dir string) {
		t.Chdir(dir)
		flags, _ := os.ReadFile("flags") // Most cases have none.
		run := "run -c config.yaml " + string(flags)
		got := meshpatch("", run+" -f output.yaml --check --diff")
		if got.code == exitDone {
			return
		}
		all.Broke(t, "stored "+filepath.Base(dir), got.err+got.out)
		updated := meshpatch("", run+" -f output.yaml")
		if updated.code != exitDone {
			t.Fatalf("exit %d\n%s", updated.code, updated.err)
		}
		if again := meshpatch(updated.out, run); again.out != updated.out {
			t.Errorf("the updated output changes again\n%s", again.err)
		}
	})
}

func TestReleasedCommandsBehaveTheSame(t *testing.T) {
	releases(t).HoldCommands(t, "commands.tsv", func(_ *testing.T, stdin, args string) (int, string, string) {
		got := meshpatch(stdin, args)
		return got.code, got.out, got.err
	})
}

func TestReleasedResultsKeepTheirShape(t *testing.T) {
	got := meshpatch(route("shop"), setHeader+" --check --results json --results-file -")
	var results []struct {
		Message, Severity string
		ResourceRef       struct{ APIVersion, Kind, Name, Namespace string }
		Field, File       struct{ Path string }
		Tags              struct{ Code, Line string }
	}
	must(t, json.Unmarshal([]byte(got.out), &results))
	if len(results) == 0 {
		t.Fatalf("%+v", got)
	}
	first := results[0]
	if first.Message == "" || first.Severity != "info" || first.ResourceRef.Name != "shop" || first.ResourceRef.Kind != "VirtualService" ||
		first.File.Path == "" || first.Tags.Code == "" || first.Tags.Line == "" {
		t.Errorf("%+v", first)
	}
}
