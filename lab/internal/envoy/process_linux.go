package envoy

import "syscall"

// dieWithParent ends Envoy even if the lab is killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
