package policy

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// Matches tells whether the rule matches some request, from the answer to whether each condition holds for it.
func (r Rule) Matches(holds func(Condition) match.Answer) match.Answer {
	all := func(clause Clause) match.Answer {
		answer := match.Yes
		for _, c := range clause {
			answer = min(answer, holds(c))
		}
		return answer
	}
	oneOf := func(clauses []Clause) match.Answer {
		answer := match.Is(len(clauses) == 0)
		for _, clause := range clauses {
			answer = max(answer, all(clause))
		}
		return answer
	}
	return min(oneOf(r.From), oneOf(r.To), all(r.When))
}

// HoldsFor tells whether the condition holds where its attribute has a value, or with "" none.
func (c Condition) HoldsFor(value string) match.Answer {
	listed := false
	for _, pattern := range c.Values {
		if c.Attribute == Host {
			pattern, value = strings.ToLower(pattern), strings.ToLower(value)
		}
		listed = listed || value != "" && Fits(pattern, value)
	}
	return match.Is(listed != c.Negated)
}

// Fits follows StringMatcher in istiod: a "*" is a wildcard at the start of a pattern, or else at its end.
func Fits(pattern, value string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return strings.HasSuffix(value, suffix)
	}
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		return strings.HasPrefix(value, prefix)
	}
	return pattern == value
}
