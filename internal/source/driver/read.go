package driver

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
)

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
