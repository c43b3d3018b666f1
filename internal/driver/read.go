package driver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	firstChunk = 1 << 16
	largeInput = 1 << 20
)

// ReadAll reads within what is left of the limit. A file that is too large is refused unread.
func (in *Input) ReadAll(name string, r io.Reader) ([]byte, error) {
	left := in.MaxBytes - in.read
	size, known := sizeOf(r)
	if known && size > left {
		return nil, in.tooLarge(name)
	}
	for data := make([]byte, 0, size+1); ; data = grow(data, left+1, r) {
		n, err := io.ReadFull(r, data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case int64(len(data)) > left:
			return nil, in.tooLarge(name)
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			in.read += int64(len(data))
			return slices.Clip(data), nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", name, cause(err))
		}
	}
}

// grow moves data to a larger buffer, of at most limit bytes.
func grow(data []byte, limit int64, from io.Reader) []byte {
	var larger []byte
	if len(data) >= largeInput {
		larger = reserve(limit, from)
	}
	if larger == nil {
		larger = make([]byte, min(4*int64(len(data)), limit))
	}
	return larger[:copy(larger, data)]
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
