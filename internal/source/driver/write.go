package driver

import (
	"bytes"
	"cmp"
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
		if !change.isUntouched() {
			return fmt.Errorf("%s: %w; no file was changed", change.Path, errChangedMeanwhile)
		}
	}
	for i, change := range changes {
		// An editor takes no lock, so each file is compared once more at the last moment.
		err := errChangedMeanwhile
		switch {
		case !change.isUntouched():
		case change.Deletes:
			err = os.Remove(change.real)
		default:
			if err = os.MkdirAll(filepath.Dir(change.real), 0o777); err == nil {
				err = rename(staged[i], change.real)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w; %s", change.Path, cause(err), restore(changes[:i]))
		}
	}
	return nil
}

// holds reports whether the file has this content now or, if it is to be absent, whether it is.
func (c Change) holds(data []byte, absent bool) bool {
	if absent {
		_, err := os.Lstat(c.real)
		return errors.Is(err, fs.ErrNotExist)
	}
	now, err := os.ReadFile(c.real)
	return err == nil && bytes.Equal(now, data)
}

func (c Change) isUntouched() bool { return c.holds(c.Original, c.Creates) }

func (c Change) undo() error {
	if !c.holds(c.Data, c.Deletes) {
		return errChangedMeanwhile
	}
	if c.Creates {
		return os.Remove(c.real)
	}
	path, err := stage(c.real, c.Original, c.Deletes)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return os.Rename(path, c.real)
}

// restore puts back the files that were replaced and not edited since, and says how that went.
func restore(replaced []Change) string {
	var stuck []string
	for _, change := range replaced {
		if change.undo() != nil {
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
	if err := writable(c.real); err != nil && !c.Creates {
		return "", cause(err)
	}
	return stage(c.real, c.Data, c.Creates)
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

// nearestDir returns the directory of a file or, for the first file of a new one, the directory above that.
func nearestDir(path string) string {
	dir := filepath.Dir(path)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return filepath.Dir(dir)
	}
	return dir
}

// stage writes data to a new file beside target, with target's mode and owner, or for a new one with those of its directory.
func stage(target string, data []byte, isNew bool) (string, error) {
	model, kept := target, ^fs.FileMode(0)
	if isNew {
		model, kept = nearestDir(target), 0o666
	}
	info, err := os.Stat(model)
	if err != nil {
		return "", cause(err)
	}
	file, err := os.CreateTemp(nearestDir(target), ".meshpatch-*.tmp")
	if err != nil {
		return "", cause(err)
	}
	keepOwner(file, info)
	_, err = file.Write(data)
	err = cmp.Or(err, file.Chmod(info.Mode()&kept), file.Sync(), file.Close())
	if err != nil {
		_ = os.Remove(file.Name())
		return "", cause(err)
	}
	return file.Name(), nil
}
