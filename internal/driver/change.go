package driver

import (
	"bufio"
	"bytes"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/manifest"
)

// Change is a file with its new content.
type Change struct {
	File *manifest.File
	Data []byte

	origin origin
}

// Changes returns the files whose bytes differ after the run.
func (in *Input) Changes() ([]Change, error) {
	contents, err := in.Set.Contents()
	var changes []Change
	for i, data := range contents {
		if file := in.Set.Files()[i]; !bytes.Equal(data, file.Original()) {
			changes = append(changes, Change{file, data, in.origins[file]})
		}
	}
	return changes, err
}

// WritePieces writes output that has been prepared in full.
func WritePieces(w io.Writer, pieces [][]byte) error {
	out := bufio.NewWriterSize(w, 1<<16)
	for _, piece := range pieces {
		_, _ = out.Write(piece) // Flush returns the first error
	}
	return out.Flush()
}

// Diff returns the change as a unified diff that "git apply" takes in the working directory.
func (c Change) Diff() []byte {
	path := "stdin"
	if c.origin.real != "" {
		path = c.File.Path
		if here, err := realPath("."); err == nil && isWithin(here, c.origin.real) {
			path, _ = filepath.Rel(here, c.origin.real)
		}
	}
	path = strings.TrimPrefix(filepath.ToSlash(path), "/")
	return []byte(unified(diffName("a/"+path), diffName("b/"+path), string(c.File.Original()), string(c.Data)))
}

// diffName marks the end of a name as git does.
func diffName(name string) string {
	switch {
	case strings.ContainsAny(name, "\"\\\t\n"):
		return strconv.Quote(name)
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}
