package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
)

const rootHelp = `meshpatch patches generated Istio manifests in the pipeline, so that a GitOps tool
gets one correct copy of each resource. It uses the network only under --download.

Without arguments it is a KRM function for kpt and kustomize: a ResourceList on stdin
and stdout. Its functionConfig is one of these kinds (apiVersion meshpatch.dev/v1alpha1),
a Pipeline of them, a Check, or a ConfigMap with "function: NAME" and key-value pairs.

%s
Exit codes: 0 done; 1 an error finding, or --check found changes; 2 bad usage, config or input.`

func newRootCommand(s cli.Streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "meshpatch",
		Short: "Patch generated Istio manifests in the pipeline",
		Long:  fmt.Sprintf(rootHelp, functionTable()),
		Example: `  meshpatch check -f manifests/
  meshpatch run target-istio version=1.22 -f manifests/ --diff
  helm template istio/gateway | meshpatch run enable-iap ports=http2
  kpt fn eval --exec meshpatch -- function=merge-duplicates`,
		Version:       buildVersion(),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && cli.IsTerminal(s.In):
				return cmd.Help()
			case len(args) == 0:
				return runResourceList(s)
			case len(args) == 1 && isFile(args[0]) && !cli.IsTerminal(s.In):
				return runLegacyPlugin(cmd.Context(), args[0], s)
			}
			return unknownCommand(cmd, args[0])
		},
	}
	root.SetVersionTemplate("meshpatch {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if args := cmd.Flags().Args(); cmd == root && len(args) > 0 {
			return unknownCommand(cmd, args[0])
		}
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if hint := flagHint(cmd, unknown.GetSpecifiedName()); hint != "" {
				return fmt.Errorf("%w%s", err, hint)
			}
		}
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(newRunCommand(s), new(cli.Check).Command(), newDescribeCommand(s), newRenderCommand(s))
	root.AddCommand(newExplainCommand(s), newArgoCDCommand(s), newVersionCommand())
	return root
}

// flagHint says what an unknown flag was meant to be, or is "". check takes the Istio version as a flag, and run as a field.
func flagHint(cmd *cobra.Command, name string) string {
	if name == "istio" || name == "version" {
		switch cmd.Name() {
		case "check":
			return "; give the Istio version as --istio VERSION"
		case "run":
			return "; a function takes the Istio version as a field: version=VERSION"
		}
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	return spell.Hint(name, known)
}

func functionTable() string {
	var table strings.Builder
	for _, definition := range functions.Definitions {
		fmt.Fprintf(&table, "  %-25s %s\n", definition.Name(), strings.TrimSuffix(definition.Summary, "."))
	}
	return table.String()
}

func functionNames() []string { return lists.Map(functions.Definitions, (*fn.Definition).Name) }

func unknownCommand(root *cobra.Command, word string) error {
	known := lists.Map(root.Commands(), (*cobra.Command).Name)
	if function := spell.Nearest(word, functionNames()); function != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", word, "run "+function)
	}
	return fmt.Errorf("unknown command %q%s", word, cmp.Or(spell.Hint(word, known), `; see "meshpatch --help"`))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "meshpatch", buildVersion()) },
	}
}

// buildVersion falls back on what "go install" records.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "dev" && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return version
}

// completeRun offers the functions, and after one its keys.
func completeRun(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeFunctions(), cobra.ShellCompDirectiveNoFileComp
	}
	var keys []cobra.Completion
	for _, definition := range functions.Definitions {
		if definition.Name() == args[0] {
			keys = config.PairStarts(reflect.TypeOf(definition.New()))
		}
	}
	return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeFunctions() []cobra.Completion {
	return lists.Map(functions.Definitions, func(d *fn.Definition) cobra.Completion { return cobra.CompletionWithDesc(d.Name(), d.Summary) })
}
