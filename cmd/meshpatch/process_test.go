//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func noTemporaryFiles(t *testing.T) {
	t.Helper()
	if left, _ := filepath.Glob(".meshpatch-*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// A limit on file size makes write(2) fail part of the way, as a full disk does, and needs no mount.
func TestAFullDiskChangesNoFile(t *testing.T) {
	files := map[string]string{"a.yaml": route("a"), "b.yaml": route("b") + strings.Repeat("# padding\n", 1000)}
	inTree(t, files)
	cmd := shell(t, "ulimit -f 4; meshpatch "+setHeader+" -f . -w")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitUsage || string(out) != "meshpatch: b.yaml: file too large; no file was changed\n" {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
	holds(t, files)
	noTemporaryFiles(t)
}

func TestAClosedPipeIsAFailure(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	defer writer.Close()
	var stderr strings.Builder
	cmd := shell(t, "meshpatch "+setHeader)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(route("a")), writer, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != exitUsage || !strings.Contains(stderr.String(), "the output is incomplete") {
		t.Errorf("%v: %s", cmd.ProcessState, &stderr)
	}
}

func TestASignalLeavesEachFileWhole(t *testing.T) {
	files := map[string]string{}
	for i := range 300 {
		files[fmt.Sprint(i, ".yaml")] = route(fmt.Sprint("r", i))
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		inTree(t, files)
		succeeded, patched := signalWhileWriting(t, signal), 0
		for path, old := range files {
			if got := read(t, path); got == old+header {
				patched++
			} else if got != old {
				t.Fatalf("%v: %s is neither old nor new:\n%s", signal, path, got)
			}
		}
		if signal == syscall.SIGKILL {
			continue
		}
		if noTemporaryFiles(t); succeeded && patched != len(files) || !succeeded && patched != 0 {
			t.Errorf("%v: success is %v with %d files patched", signal, succeeded, patched)
		}
	}
}

func signalWhileWriting(t *testing.T, signal syscall.Signal) (succeeded bool) {
	cmd := shell(t, "exec meshpatch "+setHeader+" -f . -w")
	must(t, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for len(done) == 0 {
		if staged, _ := filepath.Glob(".meshpatch-*"); len(staged) > 0 {
			_ = cmd.Process.Signal(signal)
			break
		}
	}
	return <-done == nil
}

func onTerminal(t *testing.T, script string) string {
	t.Helper()
	cmd := shell(t, script)
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer terminal.Close()
	out, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error
	_ = cmd.Wait()
	return string(out)
}

func TestColourOnlyOnATerminalAndNeverWithNoColor(t *testing.T) {
	inTree(t, twice)
	for script, coloured := range map[string]bool{
		"meshpatch check -f .": true, "NO_COLOR=1 meshpatch check -f .": false, "meshpatch check -f . 2>&1 | cat": false,
	} {
		if out := onTerminal(t, "export TERM=xterm NO_COLOR=; "+script); strings.Contains(out, "\x1b[1;31m") != coloured || !strings.Contains(out, "merge-duplicate") {
			t.Errorf("%s: %q", script, out)
		}
	}
}

func TestATerminalIsNotWaitedOnForInput(t *testing.T) {
	for script, want := range map[string]string{"meshpatch": "Usage:", "meshpatch check": "no input; name a file"} {
		if out := onTerminal(t, script); !strings.Contains(out, want) {
			t.Errorf("%s: %q", script, out)
		}
	}
}
