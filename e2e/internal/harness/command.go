package harness

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Command is the setting that a program runs in. The zero Command is that of the test.
type Command struct {
	Dir string
	// Env holds NAME=value pairs, which are added to the test's environment.
	Env   []string
	Stdin string
}

// Result is what a program left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a program to its end. It fails the test only if the program cannot be started.
func (c Command) Run(t testing.TB, program string, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir = c.Dir
	cmd.Env = append(os.Environ(), c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("cannot run %s: %v", program, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// Must is Run for a program that has to exit 0.
func (c Command) Must(t testing.TB, program string, args ...string) Result {
	t.Helper()
	result := c.Run(t, program, args...)
	if result.ExitCode != 0 {
		t.Fatalf("%s %s: exit %d\n%s%s", program, strings.Join(args, " "), result.ExitCode, result.Stdout, result.Stderr)
	}
	return result
}
