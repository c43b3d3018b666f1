// Package driver does the I/O of a run on streams, files and directories.
package driver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// DefaultMaxBytes is the limit on all input together, unless the user sets another.
const DefaultMaxBytes = 1 << 30

// StdinName stands for stdin in messages.
const StdinName = "<stdin>"

// Input gathers the resources of a run, and remembers where each file came from.
type Input struct {
	Set *manifest.Set
	// MaxBytes limits all that is read.
	MaxBytes int64
	// Progress, if set, is called with the number of files read so far.
	Progress func(files int)
	// Exclude holds what AddPath leaves out of a directory.
	Exclude Exclusions
	// Holds, if set, says where a symlink in a directory outside Git may lead.
	Holds func(real string) bool
	// Defer, if set, gets each regular file that AddPath reads, and decides whether one that does not load is an error.
	Defer func(Found)

	read    int64
	visited map[string]bool
	// realPaths holds the path without symlinks of each file that can be written back.
	realPaths map[*manifest.File]string
	// named holds the same for each file and directory that the user named.
	named map[string]bool
}

// Found is a YAML or JSON file that the user named, or that is in a directory that the user named.
type Found struct {
	// Path is the name for messages, and Real the path without symlinks.
	Path, Real string
	// Templated is true if the file holds "{{".
	Templated bool
	Loaded    bool
	// Err is why it did not load, although it should have if it is a manifest.
	Err error
}

// NewInput returns an empty input whose resources default to the namespace.
func NewInput(namespace string) *Input {
	return &Input{
		Set: &manifest.Set{DefaultNamespace: namespace}, MaxBytes: DefaultMaxBytes,
		visited: map[string]bool{}, realPaths: map[*manifest.File]string{}, named: map[string]bool{},
	}
}

// AddPath adds a file, or the manifests below a directory. A file is added once, however often it is named.
func (in *Input) AddPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return Plain(err)
	}
	if !info.Mode().IsRegular() && !info.IsDir() {
		data, err := in.ReadFile(path)
		if err != nil {
			return err
		}
		return in.Set.Load(path, data)
	}
	real, err := realPath(path)
	if err != nil {
		return err
	}
	if in.named[real] = true; info.IsDir() {
		return Walk(path, in.Exclude, in.Holds, func(path, real string) error {
			if real == "" {
				return in.refuseLink(path)
			}
			if !hasManifestExtension(path) {
				return nil
			}
			return in.addFile(path, real, true)
		})
	}
	return in.addFile(path, real, false)
}

// refuseLink reports a symlink that leads out of the repository.
func (in *Input) refuseLink(path string) error {
	err := &manifest.Error{Path: path, Cause: "this symlink leads out of the repository, so it is not read; " +
		"name its target with -f, and leave the link out with --exclude"}
	if in.Defer == nil {
		return err
	}
	absolute, _ := filepath.Abs(path) // The directory has been resolved from the same place.
	in.Defer(Found{Path: path, Real: absolute, Err: err})
	return nil
}

// Skip keeps AddPath from adding some files, given without symlinks.
func (in *Input) Skip(reals []string) { maps.Copy(in.visited, lists.Set(reals)) }

// RealPath returns the path without symlinks of a file that can be written back, or "".
func (in *Input) RealPath(file *manifest.File) string { return in.realPaths[file] }

func realPath(path string) (string, error) {
	real, err := render.Disk{}.Resolve(path)
	return real, Plain(err)
}

// addFile takes a file that was found, and not named, only if it is a manifest.
func (in *Input) addFile(path, real string, found bool) error {
	if in.visited[real] {
		return nil
	}
	data, err := in.ReadFile(path)
	if err != nil {
		return err
	}
	added, err := in.Set.LoadIf(path, data, func(resources []*manifest.Resource) bool { return !found || IsManifest(resources) })
	if err != nil && found && !manifest.LooksLikeManifest(data) {
		err = nil
	}
	if in.Defer != nil {
		in.Defer(Found{path, real, bytes.Contains(data, []byte("{{")), added, err})
	} else if err != nil {
		return err
	}
	if added {
		files := in.Set.Files()
		in.realPaths[files[len(files)-1]], in.visited[real] = real, true
		if in.Progress != nil {
			in.Progress(len(files))
		}
	}
	return nil
}

// wasNamed reports whether the user named a path, or a directory above it. A symlink may lead anywhere else.
func (in *Input) wasNamed(real string) bool {
	parent := filepath.Dir(real)
	return in.named[real] || parent != real && in.wasNamed(parent)
}

// Plain drops the name of the system call from a file error.
func Plain(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", pathErr.Path, pathErr.Err)
	}
	return err
}

func cause(err error) error {
	return cmp.Or(errors.Unwrap(err), err)
}

// ReadAll reads within what is left of the limit. A file that is too large is refused unread.
func (in *Input) ReadAll(name string, r io.Reader) ([]byte, error) {
	left := in.MaxBytes - in.read
	size := sizeOf(r)
	if size > left {
		return nil, in.tooLarge(name)
	}
	buffer := make([]byte, size+bytes.MinRead)
	hintBuffer(buffer)
	data := bytes.NewBuffer(buffer[:0])
	read, err := data.ReadFrom(io.LimitReader(r, left+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, cause(err))
	case read > left:
		return nil, in.tooLarge(name)
	}
	in.read += read
	return slices.Clip(data.Bytes()), nil
}

// ReadFile is ReadAll for a path.
func (in *Input) ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, Plain(err)
	}
	defer file.Close()
	return in.ReadAll(path, file)
}

// sizeOf is 0 for anything but a regular file.
func sizeOf(r io.Reader) int64 {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

func (in *Input) tooLarge(name string) error {
	return fmt.Errorf("%s: the input is larger than %d bytes; raise the limit with --max-input or MESHPATCH_MAX_INPUT", name, in.MaxBytes)
}
