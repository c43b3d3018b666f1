package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// The modes of a Git tree that are no regular file.
const (
	absent    = "000000"
	symlink   = "120000"
	submodule = "160000"
)

// Change is a path that differs between a commit and the work tree.
type Change struct {
	// Path is absolute.
	Path string
	// root is the work tree, and mode and object say what the commit has at the path.
	root, mode, object string
}

// Since lists what differs between a work tree and the commit at which it left a ref, files that were never added included.
func Since(ctx context.Context, root, ref string) ([]Change, error) {
	base, err := run(ctx, root, nil, "merge-base", "--end-of-options", ref, "HEAD")
	if err != nil {
		return nil, fmt.Errorf("%w; in a shallow clone, fetch that ref and the history since", err)
	}
	return changesFrom(ctx, root, string(bytes.TrimSpace(base)))
}

func changesFrom(ctx context.Context, root, commit string) ([]Change, error) {
	tracked, err := run(ctx, root, nil, "diff", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none", "-z", commit, "--")
	if err != nil {
		return nil, err
	}
	untracked, err := run(ctx, root, nil, "ls-files", "--others", "--exclude-standard", "-z")
	if err != nil {
		return nil, err
	}
	changes := lists.Map(records(untracked), func(name string) Change { return Change{Path: filepath.Join(root, name), mode: absent} })
	// Each change is ":OLDMODE NEWMODE OLDOBJECT NEWOBJECT STATUS", and then its path.
	for rest := records(tracked); len(rest) >= 2; rest = rest[2:] {
		fields := strings.Fields(strings.TrimPrefix(rest[0], ":"))
		change := Change{Path: filepath.Join(root, rest[1]), root: root, mode: fields[0], object: fields[2]}
		if change.mode != submodule {
			changes = append(changes, change)
		} else if inner, err := changesFrom(ctx, change.Path, change.object); err == nil {
			changes = append(changes, inner...)
		} else {
			// Its old commit is not here, so all of it counts as new.
			changes = append(changes, Change{Path: change.Path, mode: absent})
		}
	}
	return changes, nil
}

func records(out []byte) []string {
	return strings.FieldsFunc(string(out), func(c rune) bool { return c == 0 })
}

// Restore writes each changed file as the commit has it, at its absolute path below a directory.
func Restore(ctx context.Context, changes []Change, dir string) error {
	existed := lists.Filter(changes, func(change Change) bool { return change.mode != absent })
	links := map[string]string{}
	for _, changes := range lists.GroupBy(existed, func(change Change) string { return change.root }) {
		contents, err := read(ctx, changes[0].root, changes)
		if err != nil {
			return err
		}
		for i, change := range changes {
			path := filepath.Join(dir, change.Path)
			err := os.MkdirAll(filepath.Dir(path), 0o700)
			if change.mode == symlink {
				links[path] = string(contents[i])
			} else if err == nil {
				err = os.WriteFile(path, contents[i], 0o600)
			}
			if err != nil {
				return err
			}
		}
	}
	// Links come last, so that nothing is written through one.
	for path, target := range links {
		if err := os.Symlink(target, path); err != nil {
			return err
		}
	}
	return nil
}

// read returns the content of each change's object.
func read(ctx context.Context, root string, changes []Change) ([][]byte, error) {
	var objects bytes.Buffer
	for _, change := range changes {
		fmt.Fprintln(&objects, change.object)
	}
	out, err := run(ctx, root, &objects, "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(changes))
	for i, change := range changes {
		header, rest, _ := bytes.Cut(out, []byte("\n"))
		size, err := strconv.Atoi(string(header))
		if err != nil || size >= len(rest) {
			return nil, fmt.Errorf("the clone lacks the earlier content of %s; fetch it without a --filter", change.Path)
		}
		contents[i], out = rest[:size], rest[size+1:]
	}
	return contents, nil
}
