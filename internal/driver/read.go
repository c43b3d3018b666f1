package driver

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	firstChunk   = 1 << 16
	largestChunk = 1 << 22
)

// ReadAll reads within what is left of the limit. A file that is too large is refused unread.
func (in *Input) ReadAll(name string, r io.Reader) ([]byte, error) {
	size, known := sizeOf(r)
	if known && in.read+size > in.MaxBytes {
		return nil, in.tooLarge(name)
	}
	// Chunks, since a growing buffer would copy a large pipe many times before the limit could stop it.
	var chunks [][]byte
	for done := false; !done; size = min(max(2*size, firstChunk), largestChunk) {
		chunk := make([]byte, size+1)
		n, err := io.ReadFull(r, chunk)
		if chunks, in.read = append(chunks, chunk[:n]), in.read+int64(n); in.read > in.MaxBytes {
			return nil, in.tooLarge(name)
		}
		if done = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !done {
			return nil, fmt.Errorf("%s: %w", name, cause(err))
		}
	}
	if len(chunks) == 1 {
		return chunks[0], nil
	}
	return bytes.Join(chunks, nil), nil
}

func sizeOf(r io.Reader) (size int64, known bool) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size(), true
		}
	}
	return firstChunk, false
}

func (in *Input) tooLarge(name string) error {
	return fmt.Errorf("%s: the input is larger than %d bytes; raise the limit with --max-input or MESHPATCH_MAX_INPUT", name, in.MaxBytes)
}
