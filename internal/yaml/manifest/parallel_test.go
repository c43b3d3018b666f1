package manifest

import (
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestAPanicOnAnyGoroutineIsAnError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var both sync.WaitGroup
	both.Add(2)
	err := inParallel([]string{"first", "second"}, func(item string) error {
		both.Done()
		both.Wait()
		panic(item)
	})
	if err == nil || !strings.HasPrefix(err.Error(), "internal error at manifest/parallel_test.go:") {
		t.Errorf("got %v", err)
	}
}
