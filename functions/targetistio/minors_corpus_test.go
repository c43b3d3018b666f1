//go:build corpus

package targetistio

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

func TestSpansGiveWhatEachMinorDoesOnTheCorpus(t *testing.T) {
	corpus := cmp.Or(os.Getenv("MESHPATCH_CORPUS"), "../../../shared/corpus")
	for _, pattern := range []string{"wild/*/*.yaml", "envoyfilters/*.yaml", "deploykf/*gateway*.yaml"} {
		compareWithEachMinor(t, filepath.Join(corpus, pattern), istio.Supported)
		compareWithEachMinor(t, filepath.Join(corpus, pattern), istio.Range{First: 16, Last: 24})
	}
}
