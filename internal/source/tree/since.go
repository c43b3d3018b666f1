package tree

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// changedPaths lists the files that have changed since the ref, if there is one.
func (t *Tree) changedPaths() ([]string, error) {
	if t.Since == "" {
		return nil, nil
	}
	var paths []string
	for _, root := range t.Repository.Roots {
		names, err := t.changedIn(root)
		if err != nil {
			return nil, fmt.Errorf("--since %s: %w", t.Since, err)
		}
		for _, name := range names {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return paths, nil
}

// selectChanged marks the units that read none of the paths.
func (t *Tree) selectChanged(paths []string) {
	changed := map[string]bool{}
	var deleted []string
	for _, path := range paths {
		// A symlink or a submodule may stand for a whole directory.
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			deleted = append(deleted, path)
		}
		changed[path] = true
	}
	if t.Since == "" || changed[filepath.Join(t.home, unit.SettingsFile)] {
		return
	}
	for _, u := range t.Units {
		u.Unchanged = u.Elsewhere || !slices.ContainsFunc(u.Inputs, func(path string) bool { return changed[path] || path == "" }) &&
			!slices.ContainsFunc(deleted, func(path string) bool { return mayHaveRead(u, path) })
	}
	t.Problems = slices.DeleteFunc(t.Problems, func(p Problem) bool {
		if p.Resource == nil {
			return true
		}
		resolved, _ := t.Repository.Disk.Resolve(p.Resource.Path())
		return !changed[resolved]
	})
	for path := range t.Strays {
		if resolved, _ := t.Repository.Disk.Resolve(path); !changed[resolved] {
			delete(t.Strays, path)
		}
	}
}

// mayHaveRead reports whether a path that is no longer a file may be one that the unit needs.
func mayHaveRead(u *unit.Unit, path string) bool {
	if slices.ContainsFunc(u.Inputs, func(input string) bool { return render.Within(path, input) }) {
		return true
	}
	if u.Kustomization == nil {
		return u.NeedsRender() && render.Within(u.Spec.Dir, path)
	}
	return slices.ContainsFunc(u.Kustomization.Closure(), func(k *render.Kustomization) bool {
		return render.Within(k.Dir(), path) || slices.ContainsFunc(k.Missing, func(entry string) bool { return render.Within(filepath.Join(k.Dir(), entry), path) })
	})
}

// changedIn lists what differs between the work tree and the commit at which it left the ref, new files included.
func (t *Tree) changedIn(root string) ([]string, error) {
	base, err := t.git(root, "merge-base", "--end-of-options", t.Since, "HEAD")
	if err != nil && render.GitRoot(root) == "" {
		return nil, fmt.Errorf("%s is in no Git repository; leave out --since to take all of it", t.Repository.Name(root))
	} else if err != nil {
		return nil, fmt.Errorf("%w; in a shallow clone, fetch that ref and the history since", err)
	}
	tracked, err := t.git(root, "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", strings.TrimSpace(base), "--")
	if err != nil {
		return nil, err
	}
	untracked, err := t.git(root, "ls-files", "--others", "--exclude-standard", "-z")
	return strings.FieldsFunc(tracked+untracked, func(c rune) bool { return c == 0 }), err
}

func (t *Tree) git(root string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.ctx, "git", append([]string{"-C", root, "-c", "core.fsmonitor=false"}, args...)...)
	// A partial clone would download what it lacks.
	cmd.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		cause, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return "", fmt.Errorf("git %s: %s", args[0], strings.TrimPrefix(cause+" ("+exit.String()+")", " "))
	}
	return string(out), err
}

// searchUnchanged reads ahead while the changed units are rendered.
func (t *Tree) searchUnchanged() error {
	for _, u := range t.Units {
		if u.Unchanged && len(t.ReadAhead) > 0 {
			t.Mentions(u, t.ReadAhead...)
		}
	}
	return nil
}
