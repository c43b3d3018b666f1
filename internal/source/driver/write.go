package driver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrInterrupted is the error of a Write whose context ended before it replaced any file.
var ErrInterrupted = errors.New("interrupted; no file was changed")

var errChangedMeanwhile = errors.New("something else changed it after meshpatch read it, so try again")

// Write replaces the files, all or none: each is prepared beside its original before the first rename.
// It fails if a file no longer holds what was read. Once the renames have begun, the context no longer stops them.
// progress gets the number of files prepared.
func Write(ctx context.Context, changes []Change, progress func(files int)) error {
	return write(ctx, changes, progress, os.Rename)
}

func write(ctx context.Context, changes []Change, progress func(files int), rename func(from, to string) error) error {
	if len(changes) == 0 {
		return nil
	}
	var staged []string
	defer func() {
		for _, path := range staged {
			_ = os.Remove(path) // already gone after a rename
		}
	}()
	for _, change := range changes {
		path, err := change.prepare()
		if err != nil {
			return fmt.Errorf("%s: %w; no file was changed", change.Path, err)
		}
		if staged = append(staged, path); ctx.Err() != nil {
			return ErrInterrupted
		}
		progress(len(staged))
	}
	return replace(ctx, changes, staged, rename)
}

// replace renames the staged files over their originals.
func replace(ctx context.Context, changes []Change, staged []string, rename func(from, to string) error) error {
	unlock, err := lock(ctx, changes)
	if err != nil {
		return err
	}
	defer unlock()
	for _, change := range changes {
		if !change.holds(change.Original) {
			return fmt.Errorf("%s: %w; no file was changed", change.Path, errChangedMeanwhile)
		}
	}
	for i, change := range changes {
		// An editor takes no lock, so each file is compared once more at the last moment.
		err := errChangedMeanwhile
		if change.holds(change.Original) {
			err = rename(staged[i], change.real)
		}
		if err != nil {
			return fmt.Errorf("%s: %w; %s", change.Path, cause(err), restore(changes[:i]))
		}
	}
	return nil
}

// holds reports whether the file has this content now.
func (c Change) holds(data []byte) bool {
	now, err := os.ReadFile(c.real)
	return err == nil && bytes.Equal(now, data)
}

// restore puts back the files that were replaced and not edited since, and says how that went.
func restore(replaced []Change) string {
	var stuck []string
	for _, change := range replaced {
		path, err := stage(change.real, change.Original)
		if err == nil {
			if err = errChangedMeanwhile; change.holds(change.Data) {
				err = os.Rename(path, change.real)
			}
			_ = os.Remove(path)
		}
		if err != nil {
			stuck = append(stuck, change.Path)
		}
	}
	if len(stuck) > 0 {
		return fmt.Sprintf("these files were patched and could not be put back: %q", stuck)
	}
	return "no file was changed"
}

func (c Change) prepare() (staged string, err error) {
	switch {
	case c.real == "":
		return "", errors.New("it is not a regular file, so -w cannot rewrite it")
	case c.escapes:
		return "", fmt.Errorf("it needs a change, but links out of the directory to %s; name that file with -f", c.real)
	}
	if err := writable(c.real); err != nil {
		return "", cause(err)
	}
	return stage(c.real, c.Data)
}

// writable respects a read-only file, which a rename would replace all the same.
func writable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Mode().Perm()&0o222 == 0 {
		return fs.ErrPermission
	}
	return err
}

// stage writes data to a new file beside target, with target's mode and owner.
func stage(target string, data []byte) (string, error) {
	info, err := os.Stat(target)
	if err != nil {
		return "", cause(err)
	}
	file, err := os.CreateTemp(filepath.Dir(target), ".meshpatch-*.tmp")
	if err != nil {
		return "", cause(err)
	}
	keepOwner(file, info)
	_, err = file.Write(data)
	for _, later := range []error{file.Chmod(info.Mode()), file.Sync(), file.Close()} {
		if err == nil {
			err = later
		}
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return "", cause(err)
	}
	return file.Name(), nil
}
