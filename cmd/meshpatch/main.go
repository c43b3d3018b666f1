// Command meshpatch patches generated Istio manifests in the pipeline.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/source/driver"
)

// version is set when a release is built.
var version = "dev"

const (
	exitDone = iota
	exitFindings
	exitUsage
)

// errFindings ends a command whose findings have said all there is to say.
var errFindings = errors.New("the run has findings")

// streams are the standard streams of one invocation.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	// A closed pipe then is a write error, and the exit code stays ours to choose.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(execute(os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr}))
}

func execute(args []string, s streams) int {
	// Helm 4 discards a post-renderer's stderr.
	if path := os.Getenv("MESHPATCH_LOG_FILE"); path != "" {
		log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return exitCode(fmt.Errorf("MESHPATCH_LOG_FILE: %w", driver.Plain(err)), s.err)
		}
		defer log.Close()
		s.err = io.MultiWriter(log, s.err)
	}
	return exitCode(crash.Guard(func() error { return dispatch(newRootCommand(s), args, s) }), s.err)
}

func dispatch(root *cobra.Command, args []string, s streams) error {
	root.SetArgs(append([]string{}, args...))
	err := crash.Guard(root.Execute)
	if err != nil && !errors.Is(err, errFindings) {
		if cmd, _, unknown := root.Find(args); unknown == nil {
			saveFailure(cmd, s, err)
		}
	}
	return err
}

func exitCode(err error, stderr io.Writer) int {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errFindings):
		return exitFindings
	}
	fmt.Fprintln(stderr, "meshpatch:", err)
	return exitUsage
}
