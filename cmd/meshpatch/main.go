// Command meshpatch patches generated Istio manifests in the pipeline.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"meshpatch.dev/meshpatch/internal/base/collector"
	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// version is set when a release is built.
var version = "dev"

// grace is how long a command gets after a signal, to end helm and remove its scratch files.
const grace = time.Second

// writing is set before files are replaced. From then on the command alone decides how a signal ends it.
var writing atomic.Bool

func main() {
	collector.StartLate()
	// A closed pipe then is a write error, and the exit code stays ours to choose.
	signal.Ignore(syscall.SIGPIPE)
	// The signals stay caught until the process ends: one that came after the last rename would fake a failure.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, func() {
		time.Sleep(grace)
		if !writing.Load() {
			fmt.Fprintln(os.Stderr, "meshpatch: interrupted")
			os.Exit(cli.ExitUsage)
		}
	})
	os.Exit(execute(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func execute(ctx context.Context, args []string, s cli.Streams) int {
	// Helm 4 discards a post-renderer's stderr.
	if path := os.Getenv("MESHPATCH_LOG_FILE"); path != "" {
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			fmt.Fprintln(s.Err, "meshpatch: MESHPATCH_LOG_FILE:", driver.Plain(err))
			return cli.ExitUsage
		}
		defer log.Close()
		s.Err = io.MultiWriter(log, s.Err)
	}
	return cli.Execute(ctx, newRootCommand(s), args, s)
}
