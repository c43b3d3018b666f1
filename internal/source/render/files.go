package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Files is where a source tree is read from.
type Files interface {
	// Resolve returns the one name of a file or directory: absolute, and without symlinks.
	Resolve(path string) (string, error)
	// ReadFile returns the content of a regular file.
	ReadFile(path string) ([]byte, error)
	// Name returns a resolved path as messages show it.
	Name(path string) string
}

// ErrTooLarge is the error for a file beyond Disk.MaxBytes.
var ErrTooLarge = errors.New("it is larger than the input limit")

// Disk is the file system.
type Disk struct {
	// MaxBytes limits the size of a file.
	MaxBytes int64
}

// Resolve implements Files.
func (Disk) Resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// ReadFile implements Files.
func (d Disk) ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.Mode().IsRegular():
		return nil, fs.ErrNotExist
	case info.Size() > d.MaxBytes:
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLarge, d.MaxBytes)
	}
	return os.ReadFile(path)
}

// Name is relative to the working directory.
func (d Disk) Name(path string) string {
	here, _ := d.Resolve(".") // Without it the path stays whole.
	return Repository{Base: here}.Name(path)
}

// GitRoot returns the root of the Git work tree that holds dir, or "".
func GitRoot(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}
