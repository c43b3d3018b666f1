package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/generator"
	"meshpatch.dev/meshpatch/lab/internal/judge"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// inputFlags say what to read.
type inputFlags struct {
	paths, live, exclude    []string
	namespace, proxyVersion string
	// stdin is kept, as diff and test read the input more than once.
	stdin []byte
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "a file, a directory (recursive) or - for stdin, which is the default; repeatable")
	flags.StringVarP(&f.namespace, "namespace", "n", "default", "the namespace of resources that name none")
	flags.StringArrayVar(&f.live, "live", nil, "a `file` of kubectl get -o yaml output, to which the input is applied; repeatable")
	flags.StringArrayVar(&f.exclude, "exclude", nil, "a `glob` of files and directories to leave out; repeatable")
	flags.StringVar(&f.proxyVersion, "proxy-version", generator.Minor+".0", "the `version` that each proxy reports, for a patch's proxyVersion to match")
}

// input is the manifests of -f, and those at the paths.
func (f *inputFlags) input(cmd *cobra.Command, paths ...string) judge.Input {
	return func(more ...string) (*proxyconfig.Deployment, error) {
		if !fn.IsDNSLabel(f.namespace) {
			return nil, fmt.Errorf("%q is no namespace: use up to 63 lower-case letters, digits and inner dashes", f.namespace)
		}
		paths := slices.Concat(f.paths, paths, more)
		if len(paths) == 0 {
			paths = []string{"-"}
		}
		in, err := f.render(cmd, paths)
		if err != nil {
			return nil, err
		}
		if len(f.live) > 0 {
			live, err := f.prepare(cmd, f.live)
			if err == nil {
				in.Live, err = f.read(live, f.live)
			}
			if err != nil {
				return nil, err
			}
		}
		d, err := generator.Start(in.Mesh(mesh.Given{}), f.proxyVersion)
		if unreadable := in.Err(); unreadable != nil {
			if err == nil {
				d.Close()
			}
			return nil, unreadable
		}
		return d, err
	}
}

// render returns the manifests at the paths, with each kustomization or chart among them rendered.
func (f *inputFlags) render(cmd *cobra.Command, paths []string) (fn.Input, error) {
	in, err := f.prepare(cmd, paths)
	if err != nil {
		return fn.Input{}, err
	}
	t, err := engine.Open(cmd.Context(), engine.Options{Paths: paths, Stdin: bytes.NewReader(f.stdin), Input: in, Catalog: functions.All()})
	if err != nil {
		return fn.Input{}, err
	}
	if t != nil {
		return t.Deployment()
	}
	set, err := f.read(in, paths)
	return fn.Input{Set: set}, err
}

// prepare reads stdin if it is among the paths, and returns an empty input.
func (f *inputFlags) prepare(cmd *cobra.Command, paths []string) (*driver.Input, error) {
	in := driver.NewInput(f.namespace)
	in.Purpose = driver.ToCheck
	err := in.Exclude.Add(f.exclude, append([]string{"."}, paths...)...)
	switch {
	case err != nil:
		err = fmt.Errorf("--exclude: %w", err)
	case slices.Contains(paths, ""):
		err = errors.New("a file name is empty; is a variable unset?")
	case !slices.Contains(paths, "-") || f.stdin != nil:
	case isTerminal(cmd.InOrStdin()):
		err = errors.New("no input; name a file or directory with -f, or pipe manifests in")
	default:
		f.stdin, err = driver.NewInput("").ReadAll(driver.StdinName, cmd.InOrStdin())
	}
	return in, err
}

// read takes files as they are, and refuses a kustomization, patch or template among them.
func (f *inputFlags) read(in *driver.Input, paths []string) (*manifest.Set, error) {
	for _, path := range paths {
		if err := in.Add(path, bytes.NewReader(f.stdin)); err != nil {
			return nil, err
		}
	}
	err := in.MarkSources()
	sources := in.Set.Unrendered()
	if only, ok := errors.AsType[*driver.OnlySourcesError](err); ok {
		sources = []*manifest.Resource{only.First}
	} else if err != nil {
		return nil, err
	}
	if len(sources) > 0 {
		return nil, fmt.Errorf("%s %s; name the directory of its kustomization or chart, to have it rendered", sources[0].Path(), sources[0].Source().Unrendered)
	}
	return in.Set, nil
}

func loadTests(paths []string) ([]*suite.Test, error) {
	var all []*suite.Test
	for _, path := range paths {
		data, err := driver.NewInput("").ReadFile(path)
		if err != nil {
			return nil, err
		}
		tests, err := suite.Load(path, data)
		if err != nil {
			return nil, err
		}
		all = append(all, tests...)
	}
	return all, nil
}
