package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// A lock is held only while files are compared and renamed, so a longer wait means that its holder hangs.
const (
	lockWait  = 30 * time.Second
	lockRetry = 10 * time.Millisecond
)

// lock keeps any other meshpatch from replacing these files until unlock is called, or the process ends.
func lock(ctx context.Context, changes []Change) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	locks := locksFor(changes)
	unlock = func() {
		for _, l := range locks {
			_ = l.Close() // the lock ends with the process in any case
		}
	}
	for _, l := range locks {
		if _, err := l.TryLockContext(ctx, lockRetry); err != nil {
			unlock()
			return nil, lockError(l.Path(), err)
		}
	}
	return unlock, nil
}

// locksFor locks directories, since a rename would take a file's own lock away, and a lock file would be left behind.
// They are sorted, so that two processes never wait for each other.
func locksFor(changes []Change) []*flock.Flock {
	// Windows cannot lock a directory.
	if runtime.GOOS == "windows" {
		return []*flock.Flock{flock.New(filepath.Join(os.TempDir(), "meshpatch.lock"))}
	}
	dirs := lists.Map(changes, func(change Change) string { return nearestDir(change.real) })
	return lists.Map(lists.Distinct(dirs), func(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) })
}

func lockError(path string, err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return ErrInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: another process has kept it locked for %v; no file was changed", path, lockWait)
	}
	return fmt.Errorf("%s: cannot lock it: %w; no file was changed", path, cause(err))
}
