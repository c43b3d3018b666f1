package main

import (
	"context"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine"
	enginecheck "meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/lab/internal/audit"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/identity"
	"meshpatch.dev/meshpatch/lab/internal/session"
)

func newCheckCommand() *cobra.Command {
	f := sharedFlags{output: "text", results: cli.Results{Format: "text"}}
	check := &cli.Check{ExtraRules: finding.Rules}
	cmd := check.Command()
	cmd.Short = "Run meshpatch check, then find what Istio's own code and Envoy say of each cluster"
	cmd.Long = "Report all that meshpatch check does. For each cluster, add Istio's own verdicts, what changes nothing, and what cannot be served.\n" +
		"It exits with 1 on any error."
	cmd.Example = "  meshpatch-lab check .\n  meshpatch-lab check --since origin/main --results markdown ."
	f.registerEnvoy(cmd)
	cmd.Flags().BoolVar(&f.noEnvoy, "no-envoy", false, "only generate the config")
	cmd.Flags().BoolVar(&check.OnlyExtra, "no-rules", false, "leave out the rules of meshpatch check")
	cmd.PreRunE = func(*cobra.Command, []string) error { return f.prepare(cmd, false) }
	sound := map[audit.Trial]bool{}
	check.Extra = func(ctx context.Context, t *engine.Tree, part engine.Part, own fn.Findings) (fn.Findings, error) {
		in, err := t.InputOf(part)
		if err != nil {
			return nil, err
		}
		authority, err := identity.New()
		if err != nil {
			return nil, err
		}
		bar := cli.NewProgress(cli.StreamsOf(cmd))
		defer bar.Clear()
		version, _ := cmd.Flags().GetString("istio") // check has registered it
		findings, err := audit.Run(ctx, in.Mesh(mesh.Given{Version: enginecheck.WithLatest(version)}), own, audit.Options{
			Setup: session.Setup{Envoy: f.program, Authority: authority, TrustLua: f.trustLua},
			Sound: sound, Progress: bar.Counter("judged %d proxies"),
		})
		return append(findings, f.newJudge().Findings...), err
	}
	return cmd
}
