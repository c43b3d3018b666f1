package manifest

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"meshpatch.dev/meshpatch/internal/base/crash"
)

// inParallel runs work on every item and returns the error of the first that failed or panicked.
func inParallel[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var next atomic.Int64
	var failed atomic.Bool
	worker := func() {
		for !failed.Load() {
			i := int(next.Add(1)) - 1
			if i >= len(items) {
				return
			}
			if errs[i] = crash.Guard(func() error { return work(items[i]) }); errs[i] != nil {
				failed.Store(true)
			}
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) - 1 {
		workers.Go(worker)
	}
	worker()
	workers.Wait()
	return cmp.Or(errs...)
}
