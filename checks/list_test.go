package checks_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/checks"
	"meshpatch.dev/meshpatch/docs"
	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

func TestEveryPackageIsListedAndHasAPage(t *testing.T) {
	list, err := os.ReadFile("list.go")
	if err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if entry.IsDir() && !strings.Contains(string(list), "\t"+entry.Name()+".Check,") {
			t.Errorf("the list lacks %s", entry.Name())
		}
	}
	for _, check := range checks.All {
		if _, err := docs.Pages.ReadFile(check.Page); err != nil || check.Topic == "" {
			t.Errorf("%s needs a topic and a page: %v", check.Title, err)
		}
	}
}

// eachFixture gives the inputs of the golden cases of all functions, and the fixtures of the checks.
func eachFixture(t *testing.T, visit func(path string, text []byte)) {
	golden, _ := filepath.Glob("../testdata/*/*/input.yaml")
	own, _ := filepath.Glob("*/testdata/*/*.yaml")
	if len(golden) == 0 || len(own) == 0 {
		t.Fatal("no fixtures")
	}
	for _, path := range append(golden, own...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if set := (&manifest.Set{}); set.Load(path, text) == nil && set.ParseAll() == nil {
			visit(path, text)
		}
	}
}

// check gives the findings as sorted lines, and fails if the input has changed.
func check(t *testing.T, catalog fn.Catalog, path string, text []byte, version string) []string {
	set := &manifest.Set{}
	if err := set.Load(path, text); err != nil {
		t.Fatal(err)
	}
	before, _ := set.Stream()
	findings, err := catalog.Check(fn.Input{Set: set}, fn.CheckOptions{Istio: version, Ambient: true})
	if err != nil {
		t.Fatal(err)
	}
	if after, err := set.Stream(); err != nil || !slices.EqualFunc(before, after, bytes.Equal) {
		t.Errorf("%s: check has edited its input: %v", path, err)
	}
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintln(f.Rule.Code, f.Severity, f.Place, f.Field, f.Minors, f.Fix != nil, f.Message))
	}
	slices.Sort(lines)
	return lines
}

func shuffled[T any](random *rand.Rand, list []T) []T {
	list = slices.Clone(list)
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}

func TestTheOrderOfTheListsMeansNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := functions.All()
	eachFixture(t, func(path string, text []byte) {
		for _, version := range []string{"1.14", "1.22-1.31"} {
			other := fn.Catalog{Functions: shuffled(random, all.Functions), Checks: shuffled(random, all.Checks)}
			if got, want := check(t, other, path, text, version), check(t, all, path, text, version); !slices.Equal(got, want) {
				t.Errorf("%s on %s:\n got %q\nwant %q", path, version, got, want)
			}
		}
	})
}

// The cluster holds one copy of a resource, so a second is a fault of its own and causes no other.
func TestASecondCopyAddsOnlyFindingsAboutDuplicates(t *testing.T) {
	all := functions.All()
	others := fn.Catalog{Checks: all.Checks}
	others.Functions = slices.DeleteFunc(slices.Clone(all.Functions), func(d *fn.Definition) bool { return d.Topic == fn.Duplicates })
	codes := func(lines []string) []string {
		for i, line := range lines {
			lines[i] = strings.Join(strings.Fields(line)[:2], " ")
		}
		return slices.Compact(lines)
	}
	eachFixture(t, func(path string, text []byte) {
		twice := slices.Concat(text, []byte("\n---\n"), text)
		if (&manifest.Set{}).Load(path, twice) != nil {
			return
		}
		if got, want := codes(check(t, others, path, twice, "1.22")), codes(check(t, others, path, text, "1.22")); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", path, got, want)
		}
	})
}
