package main

import (
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/lab/internal/generator"
	"meshpatch.dev/meshpatch/lab/internal/judge"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// inputFlags say what to read.
type inputFlags struct {
	cli.Input
	proxyVersion string
}

func (f *inputFlags) register(cmd *cobra.Command) {
	f.Register(cmd)
	cmd.Flags().StringVar(&f.proxyVersion, "proxy-version", generator.Minor+".0", "the `version` that each proxy reports, for a patch's proxyVersion to match")
}

// input is the manifests of -f, and those at the paths.
func (f *inputFlags) input(cmd *cobra.Command, paths ...string) judge.Input {
	return func(more ...string) (*proxyconfig.Deployment, error) {
		in, err := f.render(cmd, slices.Concat(paths, more))
		if err != nil {
			return nil, err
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

// render returns the manifests of -f and of the paths, with each kustomization or chart among them rendered.
func (f *inputFlags) render(cmd *cobra.Command, paths []string) (fn.Input, error) {
	t, err := f.Open(cmd.Context(), cli.StreamsOf(cmd), tree.Check, paths...)
	if err != nil {
		return fn.Input{}, err
	}
	return t.Deployment()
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
