package driver

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Change is a file with its new content.
type Change struct {
	// Path is the name for messages.
	Path           string
	Original, Data []byte
	// Creates is true if the file is new, and Deletes if it goes.
	Creates, Deletes bool

	// real is the path without symlinks, or "" for a stream.
	real string
	// escapes is true if a symlink led out of all that the user named.
	escapes bool
}

// Change returns the change that gives one of the input's files a new content.
func (in *Input) Change(file *manifest.File, data []byte) Change {
	real := in.realPaths[file]
	return Change{Path: file.Path, Original: file.Original(), Data: data, real: real, escapes: !in.wasNamed(real)}
}

// SourceChange returns the change of a file that a kustomization or a chart reads. real is its path without symlinks.
func SourceChange(path, real string, original, data []byte) Change {
	return Change{Path: path, Original: original, Data: data, real: real}
}

// WritePieces writes output that has been prepared in full.
func WritePieces(w io.Writer, pieces [][]byte) error {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	hintPipe(w, size)
	out := bufio.NewWriterSize(w, 1<<16)
	for _, piece := range pieces {
		_, _ = out.Write(piece) // Flush returns the first error
	}
	return out.Flush()
}

// Diff returns the change as a unified diff that "git apply" takes in the working directory.
func (c Change) Diff() []byte {
	path := "stdin"
	if c.real != "" {
		path = c.Path
		if here, err := realPath("."); err == nil && render.Within(here, c.real) {
			path, _ = filepath.Rel(here, c.real)
		}
	}
	path = strings.TrimPrefix(filepath.ToSlash(path), "/")
	from, to, data := diffName("a/"+path), diffName("b/"+path), c.Data
	if c.Creates {
		from = "/dev/null"
	}
	if c.Deletes {
		to, data = "/dev/null", nil
	}
	text := diff.Diff(from, c.Original, to, data)
	_, text, _ = bytes.Cut(text, []byte("\n")) // the first line only repeats the names
	return text
}

// diffName marks the end of a name as git does.
func diffName(name string) string {
	switch {
	case strconv.Quote(name) != `"`+name+`"`:
		return gitQuote(name)
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}

// gitQuote writes the bytes of what does not print in octal, since git knows no other escapes for them.
func gitQuote(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return `"` + string(quoted) + `"`
}
