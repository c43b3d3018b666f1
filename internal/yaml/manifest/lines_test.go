package manifest

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestLinesAreFoundWhereverTheyMeetTheEdgeOfAPart(t *testing.T) {
	for shift := range 12 {
		text := []byte(strings.Repeat("x", shift) + strings.Repeat("\n---\na-b: -\n", 50_000) + strings.Repeat("-", 1<<19) + "\n-")
		var want []int
		at := 0
		for line := range bytes.Lines(text) {
			if line[0] == '-' {
				want = append(want, at)
			}
			at += len(line)
		}
		if got := linesStarting(text, func(first byte) bool { return first == '-' }); !slices.Equal(got, want) {
			t.Errorf("shifted by %d, found %d lines, want %d", shift, len(got), len(want))
		}
	}
}
