package report

import (
	"fmt"
	"strconv"
	"testing"
)

func TestALineIsFoundFarIntoAFile(t *testing.T) {
	const count = 40000
	var text []byte
	for number := 1; number <= count; number++ {
		text = fmt.Appendf(text, "%d\n", number)
	}
	// The first block ends in line 12774.
	for _, number := range []int{1, 12773, 12774, 12775, 12776, count} {
		if got := fieldLines(text, number); len(got) != 1 || got[0] != strconv.Itoa(number) {
			t.Errorf("line %d is %q", number, got)
		}
	}
}
