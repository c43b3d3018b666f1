// Package git runs the user's git, to compare a work tree with a commit and to check out a remote.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// inherited are the variables by which a Git hook would point each command at its own repository.
var inherited = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}

// settings keep git from asking, from fetching what a partial clone or LFS left out, and from a URL that names a program or a local path.
var settings = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1", "GIT_LFS_SKIP_SMUDGE=1", "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=https:http:ssh",
}

func run(ctx context.Context, dir string, stdin io.Reader, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(inherited, name)
	})
	cmd.Env = append(cmd.Env, settings...)
	cmd.Stdin = stdin
	endTogether(cmd)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		cause, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		return nil, fmt.Errorf("git %s: %s", args[0], strings.TrimPrefix(string(cause)+" ("+exit.String()+")", " "))
	}
	return out, err
}

// Checkout fills an empty directory with the files of a remote at a ref, and with those of its submodules if asked.
func Checkout(ctx context.Context, dir, url, ref string, submodules bool) error {
	commands := [][]string{
		{"init", "--quiet"},
		// A submodule's URL may be relative to origin.
		{"remote", "add", "--", "origin", url},
		{"fetch", "--quiet", "--depth=1", "--", "origin", ref},
		{"checkout", "--quiet", "FETCH_HEAD"},
	}
	if submodules {
		commands = append(commands, []string{"submodule", "--quiet", "update", "--init", "--recursive"})
	}
	for _, args := range commands {
		if _, err := run(ctx, dir, nil, args...); err != nil {
			return err
		}
	}
	return nil
}
