package istio

import (
	"cmp"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// Set is a set of minors. Its last member stands for every later minor too.
type Set uint64

const lastMinor Minor = 63

// Always holds every minor.
const Always = ^Set(0)

// From returns m and every later minor.
func From(m Minor) Set { return Always << min(m, lastMinor) }

// UpTo returns m and every earlier minor.
func UpTo(m Minor) Set { return ^From(m + 1) }

// Set returns the minors of the range.
func (r Range) Set() Set { return From(r.First) & UpTo(r.Last) }

// Has reports whether m is in the set.
func (s Set) Has(m Minor) bool { return s>>min(m, lastMinor)&1 == 1 }

// Meets reports whether the sets have a minor in common.
func (s Set) Meets(other Set) bool { return s&other != 0 }

// Within reports whether other holds every minor of s.
func (s Set) Within(other Set) bool { return s&^other == 0 }

// First returns the oldest minor of a set that is not empty.
func (s Set) First() Minor { return Minor(bits.TrailingZeros64(uint64(s))) }

// Last returns the newest minor of a set that is not empty.
func (s Set) Last() Minor { return Minor(bits.Len64(uint64(s)) - 1) }

// List returns the minors of the set, oldest first.
func (s Set) List() []Minor {
	var minors []Minor
	for ; s != 0; s &= s - 1 {
		minors = append(minors, s.First())
	}
	return minors
}

// Split divides the set into parts that each of the others holds whole or not at all. The oldest comes first.
func (s Set) Split(others ...Set) []Set {
	var parts []Set
	for s != 0 {
		part := s
		for _, other := range others {
			if !other.Has(s.First()) {
				other = ^other
			}
			part &= other
		}
		parts, s = append(parts, part), s&^part
	}
	return parts
}

// Ranges returns the unbroken runs of the set, oldest first.
func (s Set) Ranges() []Range {
	var runs []Range
	for s != 0 {
		first := s.First()
		last := first + Minor(bits.TrailingZeros64(^uint64(s>>first))) - 1
		runs = append(runs, Range{first, last})
		if last == lastMinor {
			break
		}
		s &= From(last + 1)
	}
	return runs
}

// String gives the set for a message, such as "1.9-1.12, 1.20 and later".
func (s Set) String() string {
	var runs []string
	for _, run := range s.Ranges() {
		if run.Last == lastMinor {
			runs = append(runs, run.First.String()+" and later")
		} else {
			runs = append(runs, run.String())
		}
	}
	return strings.Join(runs, ", ")
}

// Compact gives the set as the generated tables write it, such as "9-12,20-".
func (s Set) Compact() string {
	var runs []string
	for _, run := range s.Ranges() {
		text := strconv.Itoa(int(run.First)) + "-"
		if run.Last != lastMinor {
			text += strconv.Itoa(int(run.Last))
		}
		runs = append(runs, text)
	}
	return strings.Join(runs, ",")
}

// ParseCompact reads what Compact writes.
func ParseCompact(text string) (Set, error) {
	var s Set
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		firstText, lastText, _ := strings.Cut(run, "-")
		first, firstErr := strconv.Atoi(firstText)
		last, lastErr := strconv.Atoi(cmp.Or(lastText, "0"))
		switch {
		case firstErr != nil || lastErr != nil:
			return 0, fmt.Errorf("bad minors %q", text)
		case lastText == "":
			s |= From(Minor(first))
		default:
			s |= Range{Minor(first), Minor(last)}.Set()
		}
	}
	return s, nil
}

// Fact is something that holds on some minors of Istio. Code asks a named Fact, and never compares version numbers.
// Facts are declared in this package, in a file for each topic.
type Fact struct {
	// Set is the minors on which it holds.
	Set
	// Source links the upstream code or release note that shows it.
	Source string
}

// istioSource links a file of istio/istio at a release tag.
func istioSource(tag, path string) string {
	return "https://github.com/istio/istio/blob/" + tag + "/" + path
}
