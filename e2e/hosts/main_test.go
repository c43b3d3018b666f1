// Package hosts runs meshpatch under the real programs that render manifests.
package hosts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

var (
	// scratch holds what several tests share.
	scratch string
	// atExit undoes what those tests left outside it.
	atExit []func()
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "meshpatch-hosts"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	for _, undo := range atExit {
		undo()
	}
}

// shared is a value that takes long to make. The first test that needs it makes it.
type shared[T any] struct {
	value         T
	made, failing bool
}

func (s *shared[T]) get(t *testing.T, build func() T) T {
	t.Helper()
	if s.failing {
		t.Fatal("an earlier test could not make what this one needs")
	}
	if !s.made {
		defer func() { s.failing = !s.made && !t.Skipped() }()
		s.value, s.made = build(), true
	}
	return s.value
}

// engine is podman, except that "run" never pulls. kustomize and "kpt fn doc" have no flag for that.
const engine = `#!/bin/sh
[ "$1" != run ] || { shift; set -- run --pull=never "$@"; }
exec %q "$@"
`

// shell is a user's terminal in dir: meshpatch is on PATH, docker is podman, and no cluster is configured.
func shell(t *testing.T, dir string, env ...string) harness.Command {
	t.Helper()
	home := t.TempDir()
	symlink(t, harness.Binary(t), filepath.Join(home, "meshpatch"))
	if podman, err := exec.LookPath("podman"); err == nil {
		for _, name := range []string{"docker", "podman"} {
			must(t, os.WriteFile(filepath.Join(home, name), fmt.Appendf(nil, engine, podman), 0o755))
		}
	}
	return harness.Command{Dir: dir, Env: append([]string{
		"PATH=" + home + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"KUBECONFIG=" + filepath.Join(home, "no-cluster"),
		"HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home,
		"KPT_FN_RUNTIME=podman", "KRM_FN_RUNTIME=podman", containersConf(t),
	}, env...)}
}
