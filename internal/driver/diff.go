package driver

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// unified returns a unified diff. udiff stops searching after some hundred changed lines, and replaces all that lies
// between the rest, so it is only given the gaps between lines that both texts hold equally often.
func unified(from, to, before, after string) string {
	d := differ{old: slices.Collect(strings.Lines(before)), offsets: []int{0}}
	for i, line := range d.old {
		d.offsets = append(d.offsets, d.offsets[i]+len(line))
	}
	d.compare(0, len(d.old), slices.Collect(strings.Lines(after)))
	text, _ := udiff.ToUnified(from, to, before, d.edits, udiff.DefaultContextLines) // the edits are in order and in range
	return text
}

type differ struct {
	old []string
	// offsets holds the start of each old line, and the end of the last.
	offsets []int
	edits   []udiff.Edit
}

// fewLines is a gap that udiff always searches in full.
const fewLines = 100

// compare adds the edits that turn old[start:end] into wanted.
func (d *differ) compare(start, end int, wanted []string) {
	for start < end && len(wanted) > 0 && d.old[start] == wanted[0] {
		start, wanted = start+1, wanted[1:]
	}
	for start < end && len(wanted) > 0 && d.old[end-1] == wanted[len(wanted)-1] {
		end, wanted = end-1, wanted[:len(wanted)-1]
	}
	old := d.old[start:end]
	if len(old)+len(wanted) == 0 {
		return
	}
	var matches []match
	if len(old)+len(wanted) > fewLines {
		matches = inOrder(likelyMatches(old, wanted))
	}
	if len(matches) == 0 {
		for _, edit := range udiff.Lines(strings.Join(old, ""), strings.Join(wanted, "")) {
			edit.Start, edit.End = edit.Start+d.offsets[start], edit.End+d.offsets[start]
			d.edits = append(d.edits, edit)
		}
		return
	}
	var next match
	for _, m := range append(matches, match{len(old), len(wanted)}) {
		d.compare(start+next.old, start+m.old, wanted[next.wanted:m.wanted])
		next = match{m.old + 1, m.wanted + 1}
	}
}

// match pairs a line of the old text with an equal one of the new.
type match struct{ old, wanted int }

// likelyMatches pairs, in the old text's order, the copies of each line that is as frequent in both.
func likelyMatches(old, wanted []string) []match {
	count, places := map[string]int{}, map[string][]int{}
	for _, line := range old {
		count[line]++
	}
	for i, line := range wanted {
		places[line] = append(places[line], i)
	}
	var matches []match
	for i, line := range old {
		if left := places[line]; len(left) == count[line] {
			matches = append(matches, match{i, left[0]})
			places[line], count[line] = left[1:], count[line]-1
		}
	}
	return matches
}

// inOrder returns the longest series of matches that is in the new text's order too.
func inOrder(matches []match) []match {
	// tails[n] ends the best series of n+1 matches so far.
	var tails []int
	previous := make([]int, len(matches))
	for i, m := range matches {
		n := sort.Search(len(tails), func(n int) bool { return matches[tails[n]].wanted > m.wanted })
		if n > 0 {
			previous[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	series := make([]match, len(tails))
	for n := len(tails) - 1; n >= 0; n-- {
		series[n] = matches[tails[n]]
		if n > 0 {
			tails[n-1] = previous[tails[n]]
		}
	}
	return series
}
