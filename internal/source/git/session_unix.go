//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// endTogether has a cancel end git's transport helper and ssh too, which would outlive it. Without a terminal, ssh asks nothing.
func endTogether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
