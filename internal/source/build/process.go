package build

import (
	"bytes"
	"log"
	"net/http"
	"os"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// This file holds what kustomize's library takes from the whole process, and has no option for.

var process struct {
	prepare sync.Once
	// schema guards kyaml's OpenAPI schema, which builds may share only while none changes it.
	schema sync.RWMutex

	mutex  sync.Mutex
	builds int
	stderr *os.File
	null   *os.File
}

// enter readies the process for a build, and returns the function that ends it. A build that is alone may change the schema.
func enter(alone bool) (leave func()) {
	process.prepare.Do(func() {
		// kustomize downloads any file whose name is a URL, with the default client.
		http.DefaultTransport = offline{}
		jsonpatch.AccumulatedCopySizeLimit = maxCopiedBytes
		log.SetFlags(0)
		log.SetOutput(fatalLog{})
		process.null, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // a nil file also takes no output
	})
	muteStderr(1)
	if !alone {
		process.schema.RLock()
		return func() {
			process.schema.RUnlock()
			muteStderr(-1)
		}
	}
	process.schema.Lock()
	openapi.ResetOpenAPI()
	return func() {
		openapi.ResetOpenAPI()
		openapi.Schema()
		process.schema.Unlock()
		muteStderr(-1)
	}
}

// PrepareConcurrent must be called before kustomizations are rendered on several goroutines.
// kyaml loads its schema on first use, while other builds may be reading it.
func PrepareConcurrent() { openapi.Schema() }

// muteStderr hides kustomize's notes on deprecated fields while any build runs. They would land among JSON results.
func muteStderr(builds int) {
	process.mutex.Lock()
	defer process.mutex.Unlock()
	if process.builds == 0 {
		process.stderr, os.Stderr = os.Stderr, process.null
	}
	if process.builds += builds; process.builds == 0 {
		os.Stderr = process.stderr
	}
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) { return nil, ErrRemote }

// fatalLog drops kustomize's notices. All else that it logs is followed by os.Exit, so a panic fails only the one build.
type fatalLog struct{}

func (fatalLog) Write(line []byte) (int, error) {
	for _, notice := range []string{"Warning:", "well-defined vars that were never replaced", "MakePrimitiveReplacer"} {
		if bytes.HasPrefix(line, []byte(notice)) {
			return len(line), nil
		}
	}
	panic(string(line))
}
