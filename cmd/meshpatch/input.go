package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// inputFlags say what to read.
type inputFlags struct {
	paths, live         []string
	namespace, maxInput string
	purpose             driver.Purpose

	exclude  []string
	noRender bool
	since    string
	// exclusions is exclude with those of a .meshpatch.yaml, once that has been read.
	exclusions driver.Exclusions
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "a file, a directory (recursive) or - for stdin, which is the default; repeatable")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the namespace of resources that name none")
	flags.StringArrayVar(&f.live, "live", nil, "a `file` of kubectl get -o yaml output to compare against, which never reaches the output; repeatable")
	flags.StringVar(&f.maxInput, "max-input", "", "the largest input to read, such as 200MiB (default $MESHPATCH_MAX_INPUT, or 1GiB)")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "a `glob` of files and directories to leave out; repeatable")
	flags.BoolVar(&f.noRender, "no-render", false, "read the files of kustomizations and charts as they are")
	flags.StringVar(&f.since, "since", "", "take only the units that changed since a Git `ref`")
}

func (f *inputFlags) readsStdin() bool { return len(f.paths) == 0 || slices.Contains(f.paths, "-") }

// empty returns an input with the namespace and the limit set.
func (f *inputFlags) empty() (*driver.Input, error) {
	in := driver.NewInput(f.namespace)
	limit := f.maxInput
	if limit == "" {
		limit = os.Getenv("MESHPATCH_MAX_INPUT")
	}
	var err error
	if limit != "" {
		in.MaxBytes, err = parseSize(limit)
	}
	return in, err
}

// excluding returns an empty input that also has the exclusions.
func (f *inputFlags) excluding() (*driver.Input, error) {
	in, err := f.empty()
	if in.Exclude = f.exclusions; err == nil && in.Exclude == nil {
		if err = in.Exclude.Add(f.exclude, append([]string{"."}, f.paths...)...); err != nil {
			err = fmt.Errorf("--exclude: %w", err)
		}
	}
	return in, err
}

// allPaths returns the paths of the input, then the files that the config names.
func (f *inputFlags) allPaths(s streams, configFiles []string) ([]string, error) {
	paths := f.paths
	if len(paths) == 0 && !isTerminal(s.in) {
		paths = []string{"-"}
	}
	paths = slices.Concat(paths, configFiles)
	switch {
	case len(paths) == 0:
		return nil, errors.New("no input; name a file or directory with -f, or pipe manifests in")
	case slices.Contains(paths, "") || slices.Contains(f.live, ""):
		return nil, errors.New("a file name is empty; is a variable unset?")
	case f.namespace != "" && !fn.IsDNSLabel(f.namespace):
		return nil, fmt.Errorf("%q is no namespace: use up to 63 lower-case letters, digits and inner dashes", f.namespace)
	case slices.Contains(f.live, "-") && slices.Contains(paths, "-"):
		return nil, errors.New("stdin cannot be both the input and --live; name the input with -f")
	case f.since != "" && (f.noRender || f.purpose == driver.ToStream):
		return nil, errors.New("--since goes by the units of a source tree, so it needs check, -w, --diff or --check, and cannot go with --no-render")
	}
	return paths, nil
}

// load reads the input without rendering it, then the files that the config names, then the snapshot.
func (f *inputFlags) load(s streams, configFiles []string) (*driver.Input, fn.Input, error) {
	paths, err := f.allPaths(s, configFiles)
	if err != nil {
		return nil, fn.Input{}, err
	}
	// A config names files for kustomize's generators to merge, so they count as sources only if they may be rewritten.
	sources := len(paths)
	if f.purpose != driver.ToEdit {
		sources -= len(configFiles)
	}
	in, err := f.read(s, paths[:sources], paths[sources:])
	if err != nil {
		return nil, fn.Input{}, err
	}
	placeByTemplate(in)
	live, err := f.loadLive(s)
	return in, fn.Input{Set: in.Set, Live: live}, err
}

// loadLive returns nil without --live.
func (f *inputFlags) loadLive(s streams) (*manifest.Set, error) {
	if len(f.live) == 0 {
		return nil, nil
	}
	snapshot := inputFlags{namespace: f.namespace, maxInput: f.maxInput}
	live, err := snapshot.read(s, nil, f.live)
	if err != nil {
		return nil, err
	}
	return live.Set, nil
}

// read loads paths that may be in a source tree, then paths that count as rendered.
func (f *inputFlags) read(s streams, sources, rendered []string) (*driver.Input, error) {
	in, err := f.excluding()
	if err != nil {
		return nil, err
	}
	bar := newProgress(s, "read %d files")
	in.Progress, in.Purpose = bar.update, f.purpose
	defer bar.clear()
	for _, paths := range [][]string{sources, rendered} {
		for _, path := range paths {
			if err := in.Add(path, s.in); err != nil {
				return nil, err
			}
		}
		if err := in.MarkSources(); err != nil {
			return nil, err
		}
	}
	if len(in.Set.Files()) == 0 {
		return nil, fmt.Errorf("%s: no manifests in any .yaml, .yml or .json file", strings.Join(slices.Concat(sources, rendered), ", "))
	}
	return in, nil
}

var sizeText = regexp.MustCompile(`^(\d+) ?(?:([KMG])i?)?B?$`)

// parseSize counts in powers of 1024, with or without the "i".
func parseSize(text string) (int64, error) {
	if parts := sizeText.FindStringSubmatch(text); parts != nil {
		shift := map[string]int{"K": 10, "M": 20, "G": 30}[parts[2]]
		if number, err := strconv.ParseInt(parts[1], 10, 64); err == nil && number > 0 && number < math.MaxInt64>>shift {
			return number << shift, nil
		}
	}
	return 0, fmt.Errorf("the input limit %q is not a size such as 200MiB or 2GiB", text)
}
