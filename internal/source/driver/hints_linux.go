package driver

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// large is the size from which the hints save more than they cost.
const large = 2 << 20

// hintBuffer asks for huge pages, as most of the time to read a large file goes into faults on small ones.
func hintBuffer(buffer []byte) {
	if len(buffer) >= large {
		_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE) // only speed depends on it
	}
}

// hintPipe lets a pipe hold more, so that its two ends take turns less often.
func hintPipe(w io.Writer, size int) {
	if file, ok := w.(*os.File); ok && size >= large {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, 1<<20) // fails for what is no pipe
	}
}
