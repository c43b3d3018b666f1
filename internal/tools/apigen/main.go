// Apigen adds an Istio minor to the generated tables, or redoes the newest one.
//
//	go run ./internal/tools/apigen -minor 1.33 -clones DIR
//
// DIR holds Git clones named istio, proxy and api, of github.com/istio, and go-control-plane, of github.com/envoyproxy.
// It reads source trees and compiles none of them, so any release will do.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

type options struct {
	root, minor, clones, tables string
	// Each of these is a revision of a clone or, with commas between, directories.
	istio, patched, proxy, api, pin, envoy string
}

// generator gives a table's text with one more minor.
type generator struct {
	path   string
	extend func(text string, s *sources) (string, error)
}

var generators = map[string]generator{
	"api":      {"internal/facts/envoy/api.txt", ofTypes(recordEnvoyTypes)},
	"own":      {"internal/facts/envoy/own.txt", ofTypes(recordOwnTypes)},
	"rules":    {"internal/facts/envoy/rules.txt", ofFacts(recordRules)},
	"unbuilt":  {"internal/facts/envoy/unbuilt.txt", ofFacts(recordUnbuilt)},
	"crds":     {"internal/facts/istio/crd/crds.txt", ofFacts(recordCRDs)},
	"mesh":     {"internal/facts/envoy/mesh.txt", ofTypes(recordMeshTypes)},
	"settings": {"internal/facts/istio/settings/settings.txt", ofFacts(recordSettings)},
}

func main() {
	var o options
	flag.StringVar(&o.root, "root", ".", "the root of this repository")
	flag.StringVar(&o.minor, "minor", "", "the Istio minor to add")
	flag.StringVar(&o.clones, "clones", "", "the directory that holds the clones istio, proxy, api and go-control-plane")
	flag.StringVar(&o.tables, "tables", strings.Join(slices.Sorted(maps.Keys(generators)), ","), "the tables to extend")
	flag.StringVar(&o.istio, "istio", "", "a revision or directory of istio/istio, in place of the minor's first release")
	flag.StringVar(&o.patched, "patched", "", "the same, in place of the minor's last release")
	flag.StringVar(&o.proxy, "proxy", "", "the same for istio/proxy")
	flag.StringVar(&o.api, "api", "", "the same for istio/api, in place of what Istio's go.mod pins")
	flag.StringVar(&o.pin, "pin", "", "the same for go-control-plane, in place of what Istio's go.mod pins")
	flag.StringVar(&o.envoy, "envoy", "", "the same for go-control-plane, in place of the release of the minor's Envoy")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "apigen:", err)
		os.Exit(1)
	}
}

// run writes nothing unless every table could be extended.
func run(o options) error {
	minor, err := istio.ParseMinor(o.minor)
	if err != nil {
		return fmt.Errorf("-minor: %w", err)
	}
	s, extended := newSources(o, minor), map[string]string{}
	for name := range strings.SplitSeq(o.tables, ",") {
		g, known := generators[name]
		if !known {
			return fmt.Errorf("there is no table %q", name)
		}
		path := filepath.Join(o.root, g.path)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if extended[path], err = g.extend(string(text), s); err != nil {
			return fmt.Errorf("%s: %w", g.path, err)
		}
		if name == "crds" {
			if extended[filepath.Join(o.root, servedPath)], err = servedSource(extended[path]); err != nil {
				return err
			}
		}
	}
	for path, text := range extended {
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
	}
	return err
}

// follows lets a table that is behind the others skip minors. Those keep what its last one has, as they do until then.
func follows(newest, minor istio.Minor) error {
	if next := max(newest, istio.Newest) + 1; minor < newest || minor > next {
		return fmt.Errorf("the table ends at %s, and the next minor is %s", newest, next)
	}
	return nil
}

func ofTypes(record func(*envoy.Table, *sources) error) func(string, *sources) (string, error) {
	return func(text string, s *sources) (string, error) {
		t, err := envoy.ParseTable(text)
		if err != nil {
			return "", err
		}
		if err := follows(t.Newest, s.minor); err != nil {
			return "", err
		}
		begin(t, s.minor)
		err = record(t, s)
		return t.String(), err
	}
}

func ofFacts(record func(*table.Table, *sources) error) func(string, *sources) (string, error) {
	return func(text string, s *sources) (string, error) {
		t, err := table.Parse(text)
		if err != nil {
			return "", err
		}
		if err := follows(t.Newest, s.minor); err != nil {
			return "", err
		}
		t.Begin(s.minor)
		err = record(t, s)
		return t.String(), err
	}
}
