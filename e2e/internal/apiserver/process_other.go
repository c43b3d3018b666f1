//go:build !linux

package apiserver

import "os/exec"

// endWithParent does nothing, since only Linux signals a child when its parent dies.
func endWithParent(*exec.Cmd) {}
