// Package remote keeps the charts and kustomize bases that a repository names by URL, in a cache outside the repository.
// It uses the network only if Download is set.
package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// Cache is a directory of downloads. It is safe for concurrent use.
type Cache struct {
	// Dir is resolved, if it exists. It is "" if the user has no cache directory.
	Dir string
	// Download fetches what is absent, and again what is not pinned.
	Download bool
	// Timeout and MaxBytes limit each download. helm and git are limited only in time.
	Timeout  time.Duration
	MaxBytes int64
	// Progress, if set, gets the name of each download as it starts.
	Progress func(name string)

	mutex    sync.Mutex
	once     map[string]*sync.Once
	failures map[string]error
}

// DefaultDir returns $MESHPATCH_CACHE, or else a directory in the user's cache, or else "".
func DefaultDir() string {
	dir := os.Getenv("MESHPATCH_CACHE")
	if user, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(user, "meshpatch")
	}
	if dir == "" {
		return ""
	}
	absolute, _ := filepath.Abs(dir) // without a working directory no input is found either
	return resolved(absolute)
}

// resolved follows the symlinks in as much of an absolute path as exists.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(real, path)
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

// ErrAbsent is among the causes of a download whose server says that it has no such version.
var ErrAbsent = errors.New("it does not exist")

// absentVersion matches how helm and git say so. A repository that is not found may only be private, so that does not count.
var absentVersion = lazy.NewRegexp(`chart "[^"]*"( version "[^"]*"| matching \S*)? not found in|no chart version found|` +
	`[:@][\w.:+-]+: not found$|couldn't find remote ref|not our ref`)

// Failures returns the error of each download that failed.
func (c *Cache) Failures() []error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return lists.Map(slices.Sorted(maps.Keys(c.failures)), func(name string) error { return c.failures[name] })
}

// Failure returns the one of those that is for a part, or nil.
func (c *Cache) Failure(part render.Remote) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.failures) == 0 {
		return nil
	}
	name := chartName(part.URL, part.Chart, part.Version)
	if base, valid := parseBase(part.URL); valid && part.Chart == "" {
		name = base.name()
	}
	return c.failures[name]
}

// download is one entry of the cache.
type download struct {
	// name tells it from all others.
	name string
	// pinned is true if its content is not meant to change.
	pinned bool
	// fill puts it into an empty directory.
	fill func(ctx context.Context, dir string) error
}

// pinnedVersion matches an exact version, a commit or a digest.
var pinnedVersion = lazy.NewRegexp(`^(v?\d+\.\d+\.\d+([-+][\w.+-]+)?|(sha256:)?[0-9a-f]{40,64})$`)

// get returns the directory of a download, and whether that exists.
func (c *Cache) get(ctx context.Context, d download) (string, bool) {
	if c.Dir == "" {
		return "", false
	}
	dir := filepath.Join(c.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(d.name)))[:32])
	c.onceFor(d.name).Do(func() {
		if c.Download && (!d.pinned || !exists(dir)) {
			c.fetch(ctx, d, dir)
		}
	})
	return dir, exists(dir)
}

func (c *Cache) onceFor(name string) *sync.Once {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.once == nil {
		c.once, c.failures = map[string]*sync.Once{}, map[string]error{}
	}
	return lazy.Entry(c.once, name, func() *sync.Once { return &sync.Once{} })
}

func (c *Cache) fetch(ctx context.Context, d download, dir string) {
	name := secret.Hide(d.name)
	c.mutex.Lock()
	if c.Progress != nil {
		c.Progress(name)
	}
	c.mutex.Unlock()
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err := c.store(ctx, d, dir)
	if err == nil {
		return
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not arrive in %v; MESHPATCH_DOWNLOAD_TIMEOUT sets the limit", c.Timeout)
	}
	failure := fmt.Errorf("%s: %s", name, secret.Hide(err.Error()))
	if absentVersion().MatchString(err.Error()) {
		failure = fmt.Errorf("%s: %w: %s", name, ErrAbsent, secret.Hide(err.Error()))
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.failures[d.name] = failure
}

// store renames a complete download into place, so that no run reads half of one.
func (c *Cache) store(ctx context.Context, d download, dir string) error {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(c.Dir, ".download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fresh := filepath.Join(scratch, "new")
	if err := os.Mkdir(fresh, 0o700); err != nil {
		return err
	}
	if err := d.fill(ctx, fresh); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), fresh, "."))
	}
	_ = os.Rename(dir, filepath.Join(scratch, "old")) // most often there is none
	// Another run may have stored the same meanwhile.
	if err := os.Rename(fresh, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
