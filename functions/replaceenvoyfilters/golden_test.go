package replaceenvoyfilters

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }
