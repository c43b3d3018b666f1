// Package cluster tests meshpatch's output on a real API server.
//
// The tests share one server and run one at a time. Each removes the cluster-scoped objects that it
// made, since a leftover webhook would block the next.
package cluster

import (
	"log"
	"sync"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/apiserver"
	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

var shared struct {
	start  sync.Once
	server *apiserver.Server
	err    error
}

// server returns the shared API server, and starts it on first use.
func server(t testing.TB) *apiserver.Server {
	t.Helper()
	for _, program := range apiserver.Programs {
		harness.Tool(t, program)
	}
	shared.start.Do(func() { shared.server, shared.err = apiserver.Start() })
	if shared.err != nil {
		t.Fatalf("cannot start the API server: %v", shared.err)
	}
	return shared.server
}

func TestMain(m *testing.M) {
	m.Run()
	if shared.server == nil {
		return
	}
	if err := shared.server.Stop(); err != nil {
		log.Fatalf("cannot stop the API server: %v", err)
	}
}
