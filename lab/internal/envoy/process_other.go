//go:build !linux

package envoy

import "syscall"

// dieWithParent has no equivalent here, so an Envoy outlives a lab that gets SIGKILL.
func dieWithParent() *syscall.SysProcAttr { return nil }
