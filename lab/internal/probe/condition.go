package probe

import (
	"hash/fnv"
	"iter"
	"math/bits"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

type operator int

const (
	constant operator = iota
	leaf
	negation
	conjunction
	disjunction
)

// condition is what a policy, a route or a filter chain asks of a request. It never changes once it is built.
type condition struct {
	operator operator
	parts    []*condition
	test     *test
	// hash is the same for equal conditions, size counts the tests, and attributes has a bit for each that they may read.
	hash, attributes uint64
	size             int
}

// test looks at one attribute of a request. An absent attribute has the value "".
type test struct {
	attribute attribute
	// key tells tests apart.
	key   string
	holds func(value string) bool
	// samples holds values on both sides of the test's boundary.
	samples []string
	// prefix and suffix are set if the test is for one, so that a value can be made of both.
	prefix, suffix string
	// loose is true if the samples may miss some of the boundary, as those of a regular expression do.
	loose bool
}

var (
	always = &condition{hash: 1}
	never  = &condition{hash: 2}
)

func hashOf(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // a hash takes any bytes
	return h.Sum64()
}

func bitOf(a attribute) uint64 { return 1 << (hashOf(string(a)) % 64) }

func (t *test) condition() *condition {
	t.key = string(t.attribute) + " " + t.key
	t.samples = t.attribute.fit(t.samples)
	return &condition{operator: leaf, test: t, hash: hashOf(t.key), attributes: bitOf(t.attribute), size: 1}
}

func is(a attribute, value string) *condition {
	return (&test{attribute: a, key: "is " + value, holds: func(v string) bool { return v == value }, samples: []string{value}}).condition()
}

// unknown stands for what the lab cannot steer, such as another filter's metadata.
func unknown(what string) *condition {
	c := is(unknownPrefix+attribute(what), "true")
	c.test.loose = true
	return c
}

func truth(holds bool) *condition {
	if holds {
		return always
	}
	return never
}

func not(c *condition) *condition {
	switch c.operator {
	case constant:
		return truth(c == never)
	case negation:
		return c.parts[0]
	default:
		return join(negation, []*condition{c})
	}
}

func all(parts ...*condition) *condition   { return combine(conjunction, slices.Values(parts)) }
func anyOf(parts ...*condition) *condition { return combine(disjunction, slices.Values(parts)) }

func differ(a, b *condition) *condition {
	if a.hash == b.hash {
		return never
	}
	return anyOf(all(a, not(b)), all(b, not(a)))
}

// combine stops at the first part that settles the result.
func combine(op operator, parts iter.Seq[*condition]) *condition {
	neutral := truth(op == conjunction)
	var open []*condition
	for part := range parts {
		if part.operator != constant {
			open = append(open, part)
		} else if part != neutral {
			return part
		}
	}
	switch len(open) {
	case 0:
		return neutral
	case 1:
		return open[0]
	}
	return join(op, open)
}

func join(op operator, parts []*condition) *condition {
	const prime = 1099511628211
	c := &condition{operator: op, parts: parts, hash: uint64(op)}
	for _, part := range parts {
		c.hash = (bits.RotateLeft64(c.hash, 29) ^ part.hash) * prime
		c.attributes |= part.attributes
		c.size += part.size
	}
	return c
}

// given returns what is left to ask once an attribute has a value.
func (c *condition) given(a attribute, value string) *condition { return c.with(a, bitOf(a), value) }

func (c *condition) with(a attribute, bit uint64, value string) *condition {
	switch {
	case c.attributes&bit == 0, c.operator == leaf && c.test.attribute != a:
		return c
	case c.operator == leaf:
		return truth(c.test.holds(value))
	case c.operator == negation:
		return not(c.parts[0].with(a, bit, value))
	}
	return combine(c.operator, func(yield func(*condition) bool) {
		for _, part := range c.parts {
			if !yield(part.with(a, bit, value)) {
				return
			}
		}
	})
}

func (c *condition) givenAll(values request) *condition {
	for a, value := range values {
		c = c.given(a, value)
	}
	return c
}

func (c *condition) holds(r request) bool {
	switch c.operator {
	case leaf:
		return c.test.holds(r.get(c.test.attribute))
	case negation:
		return !c.parts[0].holds(r)
	case conjunction:
		return !slices.ContainsFunc(c.parts, func(part *condition) bool { return !part.holds(r) })
	case disjunction:
		return slices.ContainsFunc(c.parts, func(part *condition) bool { return part.holds(r) })
	default:
		return c == always
	}
}

// leaves yields each test, in order, as a condition. It may repeat one.
func (c *condition) leaves(yield func(*condition) bool) { c.walk(^uint64(0), yield) }

func (c *condition) walk(attributes uint64, yield func(*condition) bool) bool {
	if c.attributes&attributes == 0 {
		return true
	}
	if c.operator == leaf {
		return yield(c)
	}
	return lists.All(c.parts, func(part *condition) bool { return part.walk(attributes, yield) })
}

// newLeaves lists, each once, the tests that only one of the two conditions has.
func newLeaves(a, b *condition) []*condition {
	var found []*condition
	for _, pair := range [][2]*condition{{a, b}, {b, a}} {
		seen := map[uint64]bool{}
		for other := range pair[1].leaves {
			seen[other.hash] = true
		}
		for own := range pair[0].leaves {
			if !seen[own.hash] {
				seen[own.hash] = true
				found = append(found, own)
			}
		}
	}
	return found
}

func anyLoose(leaves []*condition) bool {
	return slices.ContainsFunc(leaves, func(c *condition) bool { return c.test.loose })
}
