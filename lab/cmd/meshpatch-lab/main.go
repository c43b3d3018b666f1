// Command meshpatch-lab shows what manifests do, on Istio's own config generator and a real Envoy.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/lab/internal/generator"
)

// version is set when a release is built.
var version = "dev"

func main() {
	// Each of these would otherwise end the program with Envoy's files still there.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends the program at once, as it may be waiting for stdin.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Execute(ctx, newRootCommand(), os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "meshpatch-lab",
		Short: "See what manifests do, on Istio's own config generator and a real Envoy",
		Long: "meshpatch-lab has Istio " + generator.Minor + " generate each proxy's config, and runs it on Envoy. It needs no cluster.\n" +
			"Envoy listens on loopback and reaches only stubs. Lua reaches no file, program or socket.\n\n" +
			"Exit codes: 0 done; 1 an error finding; 2 bad usage or input.",
		Version:       fmt.Sprintf("%s (Istio %s)", version, generator.Minor),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("meshpatch-lab {{.Version}}\n")
	root.AddCommand(newCheckCommand(), newInspectCommand(), newDiffCommand(), newTestCommand())
	return root
}
