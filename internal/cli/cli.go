// Package cli holds what meshpatch and meshpatch-lab share: the input and result flags, and the exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// The exit codes.
const (
	ExitDone = iota
	ExitFindings
	ExitUsage
)

// ErrFindings ends a command whose findings have said all there is to say.
var ErrFindings = errors.New("the run has findings")

// Streams are the standard streams of one invocation.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// StreamsOf returns those that Execute gave a command.
func StreamsOf(cmd *cobra.Command) Streams {
	return Streams{cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()}
}

// Write prints output that has been prepared in full.
func (s Streams) Write(pieces ...[]byte) error {
	if err := driver.WritePieces(s.Out, pieces); err != nil {
		return fmt.Errorf("the output is incomplete: %w", driver.Plain(err))
	}
	return nil
}

// Execute runs a program's command, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command, args []string, s Streams) int {
	root.SetArgs(append([]string{}, args...))
	root.SetIn(s.In)
	root.SetOut(s.Out)
	root.SetErr(s.Err)
	err := crash.Guard(func() error { return root.ExecuteContext(ctx) })
	switch {
	case err == nil:
		return ExitDone
	case errors.Is(err, ErrFindings):
		return ExitFindings
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	if cmd, _, unknown := root.Find(args); unknown == nil {
		saveFailure(cmd, err)
	}
	for line := range strings.SplitSeq(root.Name()+": "+err.Error(), "\n") {
		fmt.Fprintln(s.Err, report.Printable(secret.Hide(line)))
	}
	return ExitUsage
}
