package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgressShowsWhenDueAndIsCleared(t *testing.T) {
	var out strings.Builder
	bar := Progress{out: &out, due: time.Now().Add(time.Hour)}
	update := bar.Counter("read %d files")
	update(1)
	bar.Clear()
	bar.due = time.Now()
	update(2)
	bar.Clear()
	if out.String() != "\rread 2 files\x1b[K\r\x1b[K" {
		t.Errorf("%q", out.String())
	}
}
