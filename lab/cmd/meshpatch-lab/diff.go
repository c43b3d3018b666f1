package main

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/generator"
	"meshpatch.dev/meshpatch/lab/internal/judge"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/table"
)

const (
	markdown           = "markdown"
	defaultMaxRequests = 5000
)

// diffCommand holds the flags of diff, and its work.
type diffCommand struct {
	sharedFlags
	comparison judge.Comparison
	testFiles  []string
	testOutput string
}

func newDiffCommand() *cobra.Command {
	var d diffCommand
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER | --since REF [PATH]...",
		Short: "Show which requests get another answer after a change",
		Long: "Compare the config that each proxy gets from two sets of manifests, or from a repository and its own history.\n" +
			"Send both sides requests that are made from what differs, and list those that get another answer.\n" +
			"The manifests of -f are added to both. It exits with 1 if an answer differs, if auth or routing has changed\n" +
			"and no request shows how, or if Istio or Envoy rejects something of AFTER.",
		Example: `  meshpatch-lab diff --since origin/main .
  meshpatch-lab diff old/ new/ -t login.test.yaml
  meshpatch run -c meshpatch.yaml -f manifests/ | meshpatch-lab diff manifests/ -`,
		RunE: d.run,
	}
	d.register(cmd)
	d.RegisterSince(cmd, "compare each cluster with what it was where the work tree left this Git `ref`")
	d.registerOptionalEnvoy(cmd)
	flags := cmd.Flags()
	flags.Lookup("output").Usage = "the `format` of the report on stdout: text, markdown or json"
	flags.StringArrayVarP(&d.testFiles, "test", "t", nil, "a `file` of kind Test, whose requests are also sent to both; repeatable")
	flags.StringSliceVar(&d.comparison.IgnoredHeaders, "ignore-header", nil, "`names` of headers that differ from one request to the next")
	flags.IntVar(&d.comparison.MaxRequests, "max-requests", defaultMaxRequests, "the most requests to make up; what is left out is reported")
	flags.StringVar(&d.testOutput, "write-test", "", "write the rows to a `file`, as a Test that expects the new answers")
	return cmd
}

func (d *diffCommand) validate(paths []string) error {
	switch {
	case d.Since == "" && len(paths) != 2:
		return errors.New("diff takes two paths, BEFORE and AFTER, or --since REF and a repository's path")
	case d.noEnvoy && (d.testFiles != nil || d.testOutput != ""):
		return errors.New("-t and --write-test need Envoy; leave out --no-envoy")
	case d.comparison.MaxRequests < 1:
		return errors.New("--max-requests must be at least 1")
	case !slices.Contains([]string{"text", markdown, "json"}, d.output):
		return errors.New("--output must be text, markdown or json, not " + d.output)
	}
	return spare("--write-test", d.testOutput)
}

func (d *diffCommand) run(cmd *cobra.Command, paths []string) (err error) {
	if err := d.validate(paths); err != nil {
		return err
	}
	asMarkdown := d.output == markdown
	if asMarkdown {
		d.output = "text"
	}
	if err := d.prepare(cmd, d.testFiles != nil); err != nil {
		return err
	}
	c := &d.comparison
	c.Judge, c.ConfigOnly = d.newJudge(), d.noEnvoy
	c.Start = func(m *mesh.Mesh) (*proxyconfig.Deployment, error) { return generator.Start(m, d.proxyVersion) }
	if c.Tests, err = loadTests(d.testFiles); err != nil {
		return d.finish(cmd, c.Findings, err)
	}
	if d.Since == "" {
		err = d.comparePaths(cmd, paths[0], paths[1])
	} else {
		var cleanup func()
		cleanup, err = d.compareWithHistory(cmd, paths)
		defer cleanup()
	}
	if err == nil {
		err = d.deliver(cmd, asMarkdown)
	}
	if err != nil || d.results.Format != markdown {
		return d.finish(cmd, c.Findings, err)
	}
	// In Markdown the results are the table.
	d.results.Format = "text"
	return d.results.Report(cli.StreamsOf(cmd), c.Findings, func(report.Text, fn.Findings) string { return markdownOf(&c.Report) })
}

func (d *diffCommand) comparePaths(cmd *cobra.Command, paths ...string) error {
	var versions [2]judge.Version
	for i, path := range paths {
		in, err := d.render(cmd, []string{path})
		if err != nil {
			return err
		}
		versions[i].Input = in
	}
	return d.comparison.Compare(cmd.Context(), "", versions[0], versions[1], true)
}

func (d *diffCommand) deliver(cmd *cobra.Command, asMarkdown bool) error {
	rows, err := d.comparison.Finish()
	if err != nil {
		return err
	}
	if d.testOutput != "" {
		text, err := table.Tests(rows)
		if err == nil && len(text) > 0 {
			err = driver.Plain(os.WriteFile(d.testOutput, text, 0o666))
		}
		if err != nil {
			return err
		}
	}
	if asMarkdown {
		_, err := io.WriteString(cmd.OutOrStdout(), markdownOf(&d.comparison.Report))
		return err
	}
	return d.print(cmd, &d.comparison.Report, (*printer).differences)
}

func markdownOf(r *labreport.Report) string {
	return table.Markdown(r, slices.DeleteFunc(slices.Clone(r.Findings), func(f labreport.Finding) bool {
		return f.Severity == string(fn.Info) || slices.Contains([]string{finding.AnswerChanged.Code, finding.ChangeNotReached.Code, finding.ResourceSuspect.Code}, f.Code)
	}))
}
