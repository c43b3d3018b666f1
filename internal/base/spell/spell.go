// Package spell finds the name that a misspelt one was meant to be.
package spell

import (
	"slices"
	"strings"
)

var separators = strings.NewReplacer("-", "", "_", "")

// Nearest returns the candidate closest to word, or "" if none is close.
// Case, hyphens and underscores do not count.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(separators.Replace(word))
	best, bestDistance := "", max(1, len(word)/3)+1
	for _, candidate := range candidates {
		if d := distance(word, strings.ToLower(separators.Replace(candidate))); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` for the nearest candidate, or "".
func Hint(word string, candidates []string) string {
	if near := Nearest(word, candidates); near != "" {
		return `; did you mean "` + near + `"?`
	}
	return ""
}

// IsSlip reports whether word is the meant one with one letter dropped, added or swapped with the next.
// Names that people choose differ in other ways: v1 and v2, gateway-a and gateway-b, web and webs.
func IsSlip(word, meant string) bool {
	const shortest = 6
	return len(meant) >= shortest && IsOneOff(word, meant)
}

// IsOneOff is IsSlip for names of any length. It is for those of which a cluster has only a few.
func IsOneOff(word, meant string) bool {
	letters := func(text string) string { return string(slices.Sorted(slices.Values([]rune(text)))) }
	digits := func(text string) int {
		return len(strings.FieldsFunc(text, func(c rune) bool { return c < '0' || c > '9' }))
	}
	replaced := len(word) == len(meant) && letters(word) != letters(meant)
	return distance(word, meant) == 1 && !replaced && digits(word)+digits(meant) == 0
}

// distance counts edits, with a swap of two neighbours as one.
func distance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := last[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}

// Related is Nearest, but also finds a candidate that the word only adds a prefix or a suffix to, or the other way round.
func Related(word string, candidates []string) string {
	const shortest = 4
	if near := Nearest(word, candidates); near != "" {
		return near
	}
	for _, candidate := range candidates {
		long, short := word, candidate
		if len(long) < len(short) {
			long, short = short, long
		}
		if len(short) >= shortest && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short)) {
			return candidate
		}
	}
	return ""
}

// Within reports whether two names are at most so many slips apart. Case does not count.
func Within(slips int, a, b string) bool {
	return max(len(a)-len(b), len(b)-len(a)) <= slips && distance(strings.ToLower(a), strings.ToLower(b)) <= slips
}
