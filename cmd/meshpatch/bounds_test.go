//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAFileOutsideTheRepositoryIsNoLooseManifest(t *testing.T) {
	for name, marks := range map[string][]string{
		"Git": {".git/HEAD"}, "tree": {"k/kustomization.yaml"}, "tree in Git": {".git/HEAD", "k/kustomization.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"outside/private.yaml": oldFilter("private"), "repo/a.yaml": route("a")}
			for _, mark := range marks {
				files["repo/"+mark] = "resources: []"
			}
			inTree(t, files)
			t.Chdir("repo")
			for link, target := range map[string]string{"link.yaml": "../outside/private.yaml", "link": "../outside"} {
				must(t, os.Symlink(target, link))
				got := meshpatch("", "check --istio 1.24 .")
				printed := strings.Join(strings.Fields(got.out+got.err), " ")
				if got.code == exitDone || strings.Contains(printed, "private") || !strings.Contains(printed, "leads out of the repository") {
					t.Errorf("%s: %+v", link, got)
				}
				succeeds(t, "check --istio 1.24 . --exclude "+link)
				must(t, os.Remove(link))
			}
		})
	}
}

func TestASignalEndsHelmAndRemovesScratchFiles(t *testing.T) {
	helm := tool(t, "helm")
	inTree(t, map[string]string{"c/Chart.yaml": chartFile, "c/templates/f.yaml": oldFilter("a")})
	bin, scratch := t.TempDir(), t.TempDir()
	// It stalls on the copy that holds the edits.
	script := "#!/bin/sh\ncase $PWD in */meshpatch-chart-*) echo $$ >" + bin + "/pid; exec sleep 60;; esac\nexec " + helm + ` "$@"` + "\n"
	must(t, os.WriteFile(filepath.Join(bin, "helm"), []byte(script), 0o755))
	cmd := shell(t, "PATH="+bin+":$PATH TMPDIR="+scratch+" exec meshpatch run target-istio version=1.24 -f . -w")
	must(t, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	pid := 0
	for ; pid == 0; time.Sleep(10 * time.Millisecond) {
		if len(done) > 0 {
			t.Fatalf("it ended before it rendered the edits: %v", <-done)
		}
		text, _ := os.ReadFile(filepath.Join(bin, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := <-done; cmd.ProcessState.ExitCode() != exitUsage {
		t.Errorf("got %v, want exit 2", err)
	}
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("helm is still there: %v", err)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
