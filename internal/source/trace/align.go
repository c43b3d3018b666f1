package trace

import "slices"

// maxCells bounds the table of an alignment. Past it, only the lines at the two ends are aligned.
const maxCells = 16 << 20

// align pairs the lines of two texts in order, for the greatest total weight. A weight of 0 keeps two lines apart.
// It returns for each line of the first text its line in the second, or -1.
func align(first, second int, weight func(i, j int) int32) []int {
	paired := slices.Repeat([]int{-1}, first)
	if (first+1)*(second+1) > maxCells {
		for i := 0; i < min(first, second) && weight(i, i) > 0; i++ {
			paired[i] = i
		}
		for i, j := first-1, second-1; i >= 0 && j >= 0 && paired[i] < 0 && paired[min(j, first-1)] != j && weight(i, j) > 0; i, j = i-1, j-1 {
			paired[i] = j
		}
		return paired
	}
	width := second + 1
	best := make([]int32, (first+1)*width)
	for i := first - 1; i >= 0; i-- {
		for j := second - 1; j >= 0; j-- {
			at := i*width + j
			best[at] = max(best[at+1], best[at+width], best[at+width+1]+weight(i, j))
		}
	}
	for i, j := 0, 0; i < first && j < second; {
		switch at, w := i*width+j, weight(i, j); {
		case w > 0 && best[at] == best[at+width+1]+w:
			paired[i], i, j = j, i+1, j+1
		case best[at] == best[at+1]:
			j++
		default:
			i++
		}
	}
	return paired
}

// loop is lines of the second text that the first may hold again and again.
type loop struct{ first, last int }

// alignWithLoops is align for a second text in whose loops the pairs may go back.
func alignWithLoops(first, second int, loops []loop, weight func(i, j int) int32) []int {
	// Weights count twice, so going back pays only for more than a weight of 1.
	const backCost, unpaired = 3, -1
	// best[n] is the greatest total whose last pair has the line n-1, and from[i][n] the n before it if that pair is for i.
	best, from := make([]int32, second+1), make([][]int32, first)
	for n := 1; n <= second; n++ {
		best[n] = -backCost
	}
	for i := range first {
		// back[j] is the best n from which a loop leads to j, or 0.
		back := make([]int, second)
		for _, l := range loops {
			n := 0
			for j := l.last; j >= l.first; j-- {
				if best[j+1] > best[n] {
					n = j + 1
				}
				if best[n] > best[back[j]] {
					back[j] = n
				}
			}
		}
		next, above := slices.Clone(best), 0
		from[i] = slices.Repeat([]int32{unpaired}, second+1)
		for j := range second {
			n, total := above, best[above]
			if best[back[j]]-backCost > total {
				n, total = back[j], best[back[j]]-backCost
			}
			if w := 2 * weight(i, j); w > 0 && total+w > next[j+1] {
				next[j+1], from[i][j+1] = total+w, int32(n)
			}
			if best[j+1] > best[above] {
				above = j + 1
			}
		}
		best = next
	}
	paired := slices.Repeat([]int{unpaired}, first)
	for i, n := first-1, slices.Index(best, slices.Max(best)); i >= 0; i-- {
		if from[i][n] != unpaired {
			paired[i], n = n-1, int(from[i][n])
		}
	}
	return paired
}
