package trace

// maxCells bounds the table of an alignment. Past it, only the lines at the two ends are aligned.
const maxCells = 16 << 20

// align pairs the lines of two texts in order, for the greatest total weight. A weight of 0 keeps two lines apart.
// It returns for each line of the first text its line in the second, or -1.
func align(first, second int, weight func(i, j int) int32) []int {
	paired := make([]int, first)
	for i := range paired {
		paired[i] = -1
	}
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
