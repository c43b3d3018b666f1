//go:build unix

package driver

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner matters when root, in a container, patches a user's checkout. Others may not give a file away, and need not.
func keepOwner(file *os.File, original fs.FileInfo) {
	if stat, ok := original.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
