package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/config"
	"meshpatch.dev/meshpatch/internal/driver"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/render"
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
		var in fn.Input
		var err error
		if in.Set, err = f.read(cmd, paths); err != nil {
			return nil, err
		}
		if len(f.live) > 0 {
			if in.Live, err = f.read(cmd, f.live); err != nil {
				return nil, err
			}
		}
		d, err := generator.Start(mesh.New(mesh.Sources{Input: in.Set, Live: in.Live}), f.proxyVersion)
		if unreadable := in.Err(); unreadable != nil {
			if err == nil {
				d.Close()
			}
			return nil, unreadable
		}
		return d, err
	}
}

func (f *inputFlags) read(cmd *cobra.Command, paths []string) (*manifest.Set, error) {
	in := driver.NewInput(f.namespace)
	in.Purpose = driver.ToCheck
	if err := in.Exclude.Add(f.exclude, append([]string{"."}, paths...)...); err != nil {
		return nil, fmt.Errorf("--exclude: %w", err)
	}
	for _, path := range paths {
		var err error
		switch {
		case path == "":
			err = errors.New("a file name is empty; is a variable unset?")
		case path != "-":
			err = in.AddPath(path)
		case f.stdin == nil && isTerminal(cmd.InOrStdin()):
			err = errors.New("no input; name a file or directory with -f, or pipe manifests in")
		case f.stdin == nil:
			f.stdin, err = driver.NewInput("").ReadAll(driver.StdinName, cmd.InOrStdin())
		}
		if path == "-" && err == nil {
			err = in.AddStream(driver.StdinName, bytes.NewReader(f.stdin))
		}
		if err != nil {
			return nil, err
		}
	}
	err := in.MarkSources()
	if only, ok := errors.AsType[*driver.OnlySourcesError](err); ok {
		return nil, renderFirst(only.First)
	} else if err != nil {
		return nil, err
	}
	if sources := in.Set.Unrendered(); len(sources) > 0 {
		return nil, renderFirst(sources[0])
	}
	return in.Set, nil
}

// renderFirst refuses a kustomization, patch or template.
func renderFirst(source *manifest.Resource) error {
	return fmt.Errorf("the input must be rendered first, because %s %s; run this, and give the lab rendered.yaml:\n  %s > rendered.yaml",
		source.Path(), source.Source().Unrendered, renderCommand(source.Path()))
}

// renderCommand renders the nearest chart or kustomization above a file.
func renderCommand(path string) string {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		holds := func(name string) bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		}
		switch {
		case slices.ContainsFunc(render.KustomizationNames, holds):
			return "kustomize build " + config.ShellWords([]string{dir})
		case holds(render.ChartFile):
			return "helm template " + config.ShellWords([]string{dir})
		case dir == filepath.Dir(dir):
			return "kustomize build DIR"
		}
	}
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
