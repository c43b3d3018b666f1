package probe

import (
	"regexp/syntax"
	"slices"
	"strings"
)

const maxExamples = 40

// regexExamples returns texts that an expression matches, the plainest first. Each of the others takes another choice in one place.
func regexExamples(expression string) []string {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	return examplesOf(parsed)
}

func examplesOf(e *syntax.Regexp) []string {
	var found []string
	switch e.Op {
	case syntax.OpLiteral:
		found = []string{string(e.Rune)}
		if e.Flags&syntax.FoldCase != 0 {
			found = []string{strings.ToLower(found[0]), strings.ToUpper(found[0])}
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		found = []string{"a", "/", "0", "."}
	case syntax.OpCharClass:
		found = classExamples(e.Rune)
	case syntax.OpCapture, syntax.OpAlternate:
		for _, choice := range e.Sub {
			found = append(found, examplesOf(choice)...)
		}
	case syntax.OpStar:
		found = repeated(examplesOf(e.Sub[0]), 0, 1, 2)
	case syntax.OpPlus:
		found = repeated(examplesOf(e.Sub[0]), 1, 2)
	case syntax.OpQuest:
		found = repeated(examplesOf(e.Sub[0]), 0, 1)
	case syntax.OpRepeat:
		found = repeated(examplesOf(e.Sub[0]), e.Min, max(e.Max, e.Min+1))
	case syntax.OpConcat:
		found = concatenated(e.Sub)
	default:
	}
	if len(found) == 0 {
		return []string{""}
	}
	return found[:min(len(found), maxExamples)]
}

// classExamples takes the first and the last of each range, as the parser lists them.
func classExamples(ranges []rune) []string {
	var found []string
	for _, r := range slices.Concat([]rune("a0A-/._"), ranges) {
		for bounds := range slices.Chunk(ranges, 2) {
			if bounds[0] <= r && r <= bounds[1] && r > ' ' && r <= '~' && !slices.Contains(found, string(r)) {
				found = append(found, string(r))
			}
		}
	}
	return found
}

func repeated(examples []string, counts ...int) []string {
	const maxLength = 1000
	var found []string
	for _, count := range counts {
		found = append(found, strings.Repeat(examples[0], min(count, maxLength/max(len(examples[0]), 1))))
	}
	for _, other := range examples[1:] {
		found = append(found, found[0][min(len(found[0]), len(examples[0])):]+other)
	}
	return found
}

func concatenated(parts []*syntax.Regexp) []string {
	choices, plain := make([][]string, len(parts)), make([]string, len(parts))
	for i, part := range parts {
		choices[i] = examplesOf(part)
		plain[i] = choices[i][0]
	}
	found := []string{strings.Join(plain, "")}
	// Each part gets its second choice before any gets its third.
	for choice := 1; choice < maxExamples && len(found) < maxExamples; choice++ {
		for i := range parts {
			if choice < len(choices[i]) {
				found = append(found, strings.Join(plain[:i], "")+choices[i][choice]+strings.Join(plain[i+1:], ""))
			}
		}
	}
	return found
}
