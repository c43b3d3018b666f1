package main

import (
	"errors"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

func newTestCommand() *cobra.Command {
	var f sharedFlags
	var files []string
	var junit string
	var show bool
	cmd := &cobra.Command{
		Use:   "test -t FILE [PATH]...",
		Short: "Send requests through Envoy, and check the answers",
		Long:  "Send the requests of each Test through Envoy, and check the answers.\nIt exits with 1 if a case fails.",
		Example: `  meshpatch-lab test -f manifests/ -t login.test.yaml
  kustomize build . | meshpatch-lab test -t login.test.yaml --junit results.xml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(files) == 0 {
				return errors.New("name a file of kind Test with -t")
			}
			if err := errors.Join(f.prepare(cmd, true), spare("--junit", junit)); err != nil {
				return err
			}
			j := f.newJudge()
			tests, err := loadTests(files)
			for _, test := range tests {
				for i, c := range test.Cases {
					if c.Expect.Empty() && !show && err == nil {
						err = test.Errorf(i, "the case expects nothing; add expect, or see its answer with --show")
					}
				}
			}
			if err == nil {
				err = j.Test(cmd.Context(), f.input(cmd, paths...), tests)
			}
			if junit != "" {
				err = errors.Join(err, writeJUnit(junit, &j.Report, err))
			}
			if err == nil {
				err = f.print(cmd, &j.Report, func(p *printer, r *labreport.Report) { p.cases(r, show) })
			}
			return f.finish(cmd, j.Findings, err)
		},
	}
	f.register(cmd)
	f.registerConfigDump(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&files, "test", "t", nil, "a `file` of kind Test; repeatable")
	flags.StringVar(&junit, "junit", "", "also write the results to a `file` as JUnit XML")
	flags.BoolVar(&show, "show", false, "print each answer in full, and allow cases that expect nothing")
	return cmd
}
