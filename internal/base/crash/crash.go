// Package crash turns a panic into an error of one line.
package crash

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Guard runs work, and returns its panic as an error. Each goroutine needs a Guard of its own.
func Guard(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			cause := strings.Join(strings.Fields(fmt.Sprint(value)), " ")
			err = fmt.Errorf("internal error at %s: %s; nothing was changed; please report this bug", origin(), cause)
		}
	}()
	return work()
}

// origin names the line that panicked, for Guard's deferred function.
func origin() string {
	const ownFrames = 3 // runtime.Callers, origin and the deferred function
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line)
		}
	}
}
