package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// sources reads each upstream tree of one minor when a table first needs it.
type sources struct {
	minor istio.Minor
	// istio, proxy and api are istio/istio, istio/proxy and istio/api.
	istio, proxy, api func() (fs.FS, error)
	// patched is istio/istio at the minor's last release, which may have settings that the first lacks.
	patched func() (fs.FS, error)
	// pin is Envoy's API as istiod has it, and envoy as the proxy has it.
	pin, envoy func() ([]protoFile, error)
	// imported holds each tail of each import path in istiod's sources.
	imported func() (map[string]bool, error)
}

func newSources(o options, minor istio.Minor) *sources {
	s, release := &sources{minor: minor}, minor.String()+".0"
	istioPaths := []string{"go.mod", "*.go", "manifests"}
	s.istio = sync.OnceValues(func() (fs.FS, error) { return o.open("istio", "istio", cmp.Or(o.istio, release), istioPaths...) })
	s.patched = sync.OnceValues(func() (fs.FS, error) {
		return o.open("patched", "istio", cmp.Or(o.patched, o.istio, o.lastRelease(minor)), istioPaths...)
	})
	s.proxy = sync.OnceValues(func() (fs.FS, error) { return o.open("proxy", "proxy", cmp.Or(o.proxy, release), "*BUILD", "*.bzl") })
	s.api = sync.OnceValues(func() (fs.FS, error) {
		revision, err := s.pinned(o.api, `istio\.io/api`, "")
		if err != nil {
			return nil, err
		}
		return o.open("api", "api", revision, "*.pb.go", "annotation", "label")
	})
	s.pin = sync.OnceValues(func() ([]protoFile, error) {
		revision, err := s.pinned(o.pin, `github\.com/envoyproxy/go-control-plane(?:/envoy)?`, "envoy/")
		if err != nil {
			return nil, err
		}
		return o.openAPI("pin", revision)
	})
	s.envoy = sync.OnceValues(func() ([]protoFile, error) { return o.openAPI("envoy", cmp.Or(o.envoy, "envoy/v"+minor.Envoy()+".0")) })
	s.imported = sync.OnceValues(func() (map[string]bool, error) {
		tree, err := s.istio()
		if err != nil {
			return nil, err
		}
		return readImports(tree)
	})
	return s
}

// lastRelease finds the minor's highest tag in the clone of Istio.
func (o options) lastRelease(minor istio.Minor) string {
	tags, _ := exec.Command("git", "-C", filepath.Join(o.clones, "istio"), "tag", "--list", minor.String()+".*").Output() // open reports a bad clone.
	last := 0
	for tag := range strings.FieldsSeq(string(tags)) {
		if patch, err := strconv.Atoi(strings.TrimPrefix(tag, minor.String()+".")); err == nil {
			last = max(last, patch)
		}
	}
	return fmt.Sprintf("%s.%d", minor, last)
}

var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

// pinned gives the revision of a module that Istio's go.mod names, unless one was given.
func (s *sources) pinned(given, module, tagPrefix string) (string, error) {
	if given != "" {
		return given, nil
	}
	tree, err := s.istio()
	if err != nil {
		return "", err
	}
	text, err := fs.ReadFile(tree, "go.mod")
	if err != nil {
		return "", err
	}
	line := regexp.MustCompile(`(?m)^\s*` + module + ` (v\S+)$`).FindSubmatch(text)
	if line == nil {
		return "", fmt.Errorf("the go.mod of Istio has no line for %s", module)
	}
	if commit := pseudoVersion.FindSubmatch(line[1]); commit != nil {
		return string(commit[1]), nil
	}
	return tagPrefix + string(line[1]), nil
}

// open gives a directory, or some paths of a clone at a revision. The flag is the one that names another.
func (o options) open(flag, clone, revision string, paths ...string) (fs.FS, error) {
	if filepath.IsAbs(revision) || strings.HasPrefix(revision, ".") {
		return os.DirFS(revision), nil
	}
	if o.clones == "" {
		return nil, fmt.Errorf("-clones is needed, to read %s at %s", clone, revision)
	}
	git := exec.Command("git", append([]string{"-C", filepath.Join(o.clones, clone), "archive", "--format=zip", "-0", revision}, paths...)...)
	git.Stderr = os.Stderr
	archive, err := git.Output()
	if err != nil {
		return nil, fmt.Errorf("reading %s at %s: %w; fetch that revision, or name another or a directory with -%s", clone, revision, err, flag)
	}
	return zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
}

func (o options) openAPI(flag, revisions string) ([]protoFile, error) {
	var all []protoFile
	for revision := range strings.SplitSeq(revisions, ",") {
		tree, err := o.open(flag, "go-control-plane", revision, "*.pb.go")
		if err != nil {
			return nil, err
		}
		files, err := readAPI(tree, ".")
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, fmt.Errorf("%s holds none of Envoy's API", revision)
		}
		all = append(all, files...)
	}
	return all, nil
}
