//go:build !unix

package git

import (
	"os/exec"
	"time"
)

// endTogether only stops waiting for git's transport helper, which keeps the pipes open.
func endTogether(cmd *exec.Cmd) { cmd.WaitDelay = time.Second }
