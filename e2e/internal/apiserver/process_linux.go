package apiserver

import (
	"os/exec"
	"syscall"
)

// endWithParent leaves no server behind when a test panics or times out.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
