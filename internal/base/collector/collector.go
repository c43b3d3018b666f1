// Package collector paces Go's garbage collector for a short run. It does nothing where GOGC is set.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// Values of GOGC. The first collection comes at 4 MiB for each 100.
const (
	usual   = 100
	relaxed = 400
	atStart = 800
)

var state struct {
	sync.Mutex
	starting bool
	relaxers int
}

// StartLate puts off the first collection until the heap has 32 MiB, which most runs never reach.
func StartLate() {
	change(func() { state.starting = true })
	runtime.AddCleanup(new(*int), func(struct{}) { change(func() { state.starting = false }) }, struct{}{})
}

// Relax collects less often until restore is called, for work that makes far more garbage than it keeps.
func Relax() (restore func()) {
	change(func() { state.relaxers++ })
	return func() { change(func() { state.relaxers-- }) }
}

func change(edit func()) {
	state.Lock()
	defer state.Unlock()
	switch edit(); {
	case os.Getenv("GOGC") != "":
	case state.starting:
		debug.SetGCPercent(atStart)
	case state.relaxers > 0:
		debug.SetGCPercent(relaxed)
	default:
		debug.SetGCPercent(usual)
	}
}
