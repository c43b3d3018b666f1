package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/fn"
)

func newInspectCommand() *cobra.Command {
	var f sharedFlags
	var each bool
	cmd := &cobra.Command{
		Use:   "inspect [PATH]...",
		Short: "Show each proxy's filter chain, and what each patch changes",
		Long:  "Show each proxy's filter chain, and what each patch changes.\nIt exits with 1 if a patch changes nothing, or if Istio or Envoy rejects something.",
		Example: `  meshpatch-lab inspect -f manifests/
  kustomize build . | meshpatch-lab inspect --workload istio-system/istio-ingressgateway
  meshpatch-lab inspect -f gateway.yaml --each filters/*.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if each && len(paths) == 0 {
				return errors.New("--each needs the paths to inspect as arguments")
			}
			if err := f.prepare(cmd, false); err != nil {
				return err
			}
			if each {
				return f.inspectEach(cmd, paths)
			}
			j := f.newJudge()
			err := j.Inspect(cmd.Context(), f.input(cmd, paths...))
			if err == nil {
				err = f.print(cmd, &j.Report, (*printer).inspection)
			}
			return f.finish(cmd, j.Findings, err)
		},
	}
	f.register(cmd)
	f.registerOptionalEnvoy(cmd)
	f.registerConfigDump(cmd)
	cmd.Flags().BoolVar(&each, "each", false, "inspect each PATH by itself, together with the input of -f")
	return cmd
}

// inspectEach goes on after an input that cannot be judged.
func (f *sharedFlags) inspectEach(cmd *cobra.Command, paths []string) error {
	var findings fn.Findings
	var failures []error
	for _, path := range paths {
		j := f.newJudge()
		j.Report.Input = path
		if err := j.Inspect(cmd.Context(), f.input(cmd, path)); err != nil {
			j.Report.Error, failures = err.Error(), append(failures, fmt.Errorf("%s: %w", path, err))
		}
		findings = append(findings, j.Findings...)
		if err := cmp.Or(cmd.Context().Err(), f.print(cmd, &j.Report, (*printer).inspection)); err != nil {
			return f.finish(cmd, findings, err)
		}
	}
	return f.finish(cmd, findings, errors.Join(failures...))
}
