package main

import (
	"errors"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/lab/internal/judge"
)

func newDiffCommand() *cobra.Command {
	var f sharedFlags
	var c judge.Comparison
	var files []string
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Show how the proxies' config and answers differ between two sets of manifests",
		Long: "Show how the proxies' config differs between two sets of manifests, and send both one request for each route.\n" +
			"The manifests of -f are added to both. It exits with 1 if an answer differs, or if Istio or Envoy rejects something of AFTER.",
		Example: `  meshpatch-lab diff old/ new/ -t login.test.yaml
  meshpatch run -c meshpatch.yaml -f manifests/ | meshpatch-lab diff manifests/ -`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if f.noEnvoy && files != nil {
				return errors.New("the cases of -t need Envoy; leave out --no-envoy")
			}
			if err := f.prepare(cmd, files != nil); err != nil {
				return err
			}
			j := f.newJudge()
			c.Before, c.After = f.input(cmd, paths[0]), f.input(cmd, paths[1])
			if c.Tests, err = loadTests(files); err == nil {
				err = j.Diff(cmd.Context(), c)
			}
			if err == nil {
				err = f.print(cmd, &j.Report, (*printer).differences)
			}
			return f.finish(cmd, j.Findings, err)
		},
	}
	f.register(cmd)
	f.registerOptionalEnvoy(cmd)
	cmd.Flags().StringArrayVarP(&files, "test", "t", nil, "a `file` of kind Test, whose requests are also sent to both; repeatable")
	cmd.Flags().StringSliceVar(&c.IgnoredHeaders, "ignore-header", nil, "`names` of headers that differ from one request to the next")
	return cmd
}
