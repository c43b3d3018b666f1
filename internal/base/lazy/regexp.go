// Package lazy puts off work that would slow every start of the program.
package lazy

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Regexp is a regexp.Regexp that is compiled when it is first used. A run uses few of the patterns that packages declare.
type Regexp struct {
	pattern  string
	compiled func() *regexp.Regexp
}

// NewRegexp compiles the pattern at once in a test, so that a bad one cannot wait for a user.
func NewRegexp(pattern string) *Regexp {
	r := &Regexp{pattern, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })}
	if strings.HasSuffix(os.Args[0], ".test") {
		r.compiled()
	}
	return r
}

func (r *Regexp) String() string { return r.pattern }

func (r *Regexp) Match(text []byte) bool { return r.compiled().Match(text) }

func (r *Regexp) MatchString(text string) bool { return r.compiled().MatchString(text) }

func (r *Regexp) FindString(text string) string { return r.compiled().FindString(text) }

func (r *Regexp) FindStringIndex(text string) []int { return r.compiled().FindStringIndex(text) }

func (r *Regexp) FindStringSubmatch(text string) []string {
	return r.compiled().FindStringSubmatch(text)
}

func (r *Regexp) FindSubmatchIndex(text []byte) []int { return r.compiled().FindSubmatchIndex(text) }

func (r *Regexp) FindAllString(text string, n int) []string {
	return r.compiled().FindAllString(text, n)
}

func (r *Regexp) FindAllStringIndex(text string, n int) [][]int {
	return r.compiled().FindAllStringIndex(text, n)
}

func (r *Regexp) FindAllStringSubmatch(text string, n int) [][]string {
	return r.compiled().FindAllStringSubmatch(text, n)
}

func (r *Regexp) FindAllStringSubmatchIndex(text string, n int) [][]int {
	return r.compiled().FindAllStringSubmatchIndex(text, n)
}

func (r *Regexp) FindAllSubmatch(text []byte, n int) [][][]byte {
	return r.compiled().FindAllSubmatch(text, n)
}

func (r *Regexp) ReplaceAllString(text, with string) string {
	return r.compiled().ReplaceAllString(text, with)
}

func (r *Regexp) ReplaceAllFunc(text []byte, with func([]byte) []byte) []byte {
	return r.compiled().ReplaceAllFunc(text, with)
}

func (r *Regexp) ReplaceAllStringFunc(text string, with func(string) string) string {
	return r.compiled().ReplaceAllStringFunc(text, with)
}
