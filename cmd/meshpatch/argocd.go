package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/host/argocd"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

func newArgoCDCommand(s cli.Streams) *cobra.Command {
	var enableHelm bool
	cmd := &cobra.Command{
		Use:   "argocd",
		Short: "Render and patch an Application, as an Argo CD plugin",
		Long: `Render the working directory with kustomize or Helm, or read it as plain manifests. Then apply its
meshpatch.yaml and print the cluster objects. The destination namespace, the Kubernetes version and
the plugin's parameters come from the environment that Argo CD sets.`,
		Example: "  cd examples/demo && ARGOCD_APP_NAMESPACE=portal meshpatch argocd",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runArgoCD(cmd.Context(), enableHelm, s) },
	}
	cmd.Flags().BoolVar(&enableHelm, "enable-helm", false, "let a kustomization inflate Helm charts")
	cmd.AddCommand(&cobra.Command{
		Use:     "install DIRECTORY",
		Short:   "Copy this program into a directory, as the sidecar's init container does",
		Example: "  meshpatch argocd install /opt/meshpatch",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return argocd.Install(args[0]) },
	})
	return cmd
}

func runArgoCD(ctx context.Context, enableHelm bool, s cli.Streams) error {
	app, err := argocd.Open(".", os.Getenv)
	if err != nil {
		return err
	}
	job, err := loadAppConfig(app)
	if err != nil {
		return err
	}
	rendered, err := app.Render(ctx, enableHelm)
	if err != nil {
		return err
	}
	fmt.Fprint(s.Err, rendered.Warnings)

	var unfit error
	flags := runFlags{
		input:        cli.Input{Namespace: app.Namespace, Rendered: []string{"-"}},
		results:      cli.Results{Strict: app.Strict},
		beforeOutput: func(set *manifest.Set) { unfit = argocd.KeepClusterObjects(set) },
	}
	if rendered.Plain {
		flags.input.Rendered = []string{"."}
	}
	var out bytes.Buffer
	if err := flags.run(ctx, job, cli.Streams{In: bytes.NewReader(rendered.Stream), Out: &out, Err: s.Err}); err != nil {
		return err
	}
	if unfit != nil {
		return unfit
	}
	return s.Write(out.Bytes())
}

// loadAppConfig makes sure that the config, and each file that it names, is in the repository.
func loadAppConfig(app *argocd.App) (*config.Job, error) {
	if _, err := app.Resolve(app.Config); err != nil {
		return nil, fmt.Errorf("the config %w", err)
	}
	job, err := loadConfig(new(cli.Input), app.Config)
	if err != nil {
		return nil, err
	}
	for _, file := range job.InputFiles() {
		if _, err := app.Resolve(file); err != nil {
			return nil, fmt.Errorf("%s: %w", app.Config, err)
		}
	}
	return job, nil
}
