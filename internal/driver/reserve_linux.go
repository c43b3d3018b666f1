package driver

import (
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// reserve returns address space that costs nothing until it is written, or nil. It is never given back.
// Page faults and wake-ups are most of the time that a large pipe takes, so it asks for huge pages and a larger pipe.
func reserve(size int64, from io.Reader) []byte {
	if size <= 0 || size > math.MaxInt {
		return nil
	}
	space, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(space, unix.MADV_HUGEPAGE)
	if pipe, ok := from.(*os.File); ok {
		_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, largeInput)
	}
	return space
}
