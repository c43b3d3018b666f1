package probe

import (
	"maps"
	"slices"
	"strings"
)

// maxWork bounds the tests that one search evaluates.
const maxWork = 4_000_000

// search looks for a request that meets a condition. It gives each attribute its default where it can, so the request is small.
type search struct {
	defaults, found request
	failed          map[uint64]bool
	work            int
}

// solve returns nil if it finds no request. That is proven if it tried a value from each side of every test.
func solve(goal *condition, defaults request) (found request, proven bool) {
	s := &search{defaults: defaults, found: request{}, failed: map[uint64]bool{}}
	if !s.meet(goal) {
		return nil, s.work <= maxWork
	}
	found = maps.Clone(defaults)
	maps.Copy(found, s.found)
	return found, true
}

func (s *search) meet(goal *condition) bool {
	if goal.operator == constant || s.failed[goal.hash] {
		return goal == always
	}
	// The smallest demand has the fewest ways to be met, so a dead end shows early.
	narrowest := goal.narrowest()
	a := narrowest.firstAttribute()
	tried := map[string]bool{}
	for value := range s.values(a, narrowest, goal) {
		if tried[value] {
			continue
		}
		tried[value] = true
		s.work += narrowest.size
		if s.work > maxWork {
			return false
		}
		if narrowest.given(a, value) == never {
			continue
		}
		s.work += goal.size
		if s.meet(goal.given(a, value)) {
			s.found[a] = value
			return true
		}
	}
	s.failed[goal.hash] = true
	return false
}

// narrowest returns the smallest of the conditions that must all hold.
func (c *condition) narrowest() *condition {
	if c.operator != conjunction {
		return c
	}
	best := c
	for _, part := range c.parts {
		if candidate := part.narrowest(); candidate.size < best.size {
			best = candidate
		}
	}
	return best
}

// firstAttribute prefers the host and the path, which settle most rules at once.
func (c *condition) firstAttribute() (first attribute) {
	for each := range c.leaves {
		switch a := each.test.attribute; {
		case a == authority:
			return a
		case a == path, first == "":
			first = a
		}
	}
	return first
}

// values yields the default, the samples of the tests on an attribute, and then values that meet two tests at once.
func (s *search) values(a attribute, narrowest, goal *condition) func(func(string) bool) {
	return func(yield func(string) bool) {
		if !yield(s.defaults.get(a)) {
			return
		}
		var tests []*test
		for _, c := range []*condition{narrowest, goal} {
			tests = nil
			more := c.walk(bitOf(a), func(each *condition) bool {
				if each.test.attribute != a {
					return true
				}
				tests = append(tests, each.test)
				return !slices.ContainsFunc(each.test.samples, func(sample string) bool { return !yield(sample) })
			})
			if !more {
				return
			}
		}
		for _, value := range slices.Concat(a.others(), a.fit(blends(a, tests, s.defaults.get(a)))) {
			if !yield(value) {
				return
			}
		}
	}
}

// maxBlended is how many values of a kind are blended with those of another.
const maxBlended = 16

func blends(a attribute, tests []*test, fallback string) []string {
	var prefixes, suffixes, firsts, blended []string
	for _, t := range tests {
		prefixes, suffixes = addSome(prefixes, t.prefix), addSome(suffixes, t.suffix)
		if len(t.samples) > 0 {
			firsts = addSome(firsts, t.samples[0])
		}
	}
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			blended = append(blended, prefix+anyWord+suffix)
		}
	}
	switch {
	case a == principal:
		return append(blended, blendIdentities(addSome(firsts, fallback))...)
	case strings.HasPrefix(string(a), claimPrefix):
		for i, first := range firsts {
			for _, second := range firsts[:i] {
				blended = append(blended, listOf(first, second))
			}
		}
		return append(blended, listOf(firsts...))
	}
	return blended
}

func addSome(list []string, item string) []string {
	if item == "" || len(list) >= maxBlended || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
