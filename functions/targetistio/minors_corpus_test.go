//go:build corpus

package targetistio

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

func TestARangeGivesWhatEachMinorDoesOnTheCorpus(t *testing.T) {
	corpus := cmp.Or(os.Getenv("MESHPATCH_CORPUS"), "../../../shared/corpus")
	for _, pattern := range []string{"wild/*/*.yaml", "envoyfilters/*.yaml", "deploykf/*gateway*.yaml"} {
		compareFiles(t, filepath.Join(corpus, pattern))
	}
}
