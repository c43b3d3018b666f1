package envoy

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// value is what a validation rule is applied to. A nil Node stands for the default.
type value struct {
	*node.Node
	typeName string
}

func (v value) text() string {
	if v.typeName == "bytes" {
		decoded, _ := base64.StdEncoding.DecodeString(node.Text(v.Node)) // Verify reports what is not base64.
		return string(decoded)
	}
	return node.Text(v.Node)
}

func count(v value) float64 {
	if node.IsMap(v.Node) {
		return float64(len(v.Content) / 2)
	}
	return float64(len(node.Items(v.Node)))
}

// number gives a duration in seconds.
func (v value) number() float64 {
	if v.typeName == durationType {
		duration, _ := Duration(v.Node)
		return duration.Seconds()
	}
	number, _ := parseNumber(v.Node) // Verify reports what is no number.
	return number
}

func (v value) isZero() bool {
	switch {
	case !node.IsScalar(v.Node):
		return count(v) == 0
	case node.IsString(v.Node):
		return v.Value == ""
	}
	return v.Value == "false" || v.Value == "0"
}

const durationType = "google.protobuf.Duration"

// Duration reads a google.protobuf.Duration, as text or, as only Envoy takes it, as seconds and nanos.
func Duration(n *node.Node) (time.Duration, bool) {
	if node.IsMap(n) {
		seconds, nanos := value{Node: node.Get(n, "seconds")}.number(), value{Node: node.Get(n, "nanos")}.number()
		return time.Duration(seconds)*time.Second + time.Duration(nanos), true
	}
	duration, err := time.ParseDuration(node.Text(n))
	return duration, err == nil
}

var ruleArgument = lazy.NewRegexp(`"(?:[^"\\]|\\.)*"|\S+`)

func splitRule(fact string) (name string, args []string) {
	words := ruleArgument().FindAllString(fact, -1)
	for i, word := range words {
		if text, err := strconv.Unquote(word); err == nil {
			words[i] = text
		}
	}
	return words[0], words[1:]
}

// wellKnown holds the patterns that protoc-gen-validate has names for.
var wellKnown = map[string]struct{ pattern, wanted string }{
	"http_header_name":  {"^:?[0-9a-zA-Z!#$%&'*+-.^_|~`]+$", "must be a header name"},
	"http_header_value": {`^[^\x00-\x08\x0A-\x1F\x7F]*$`, "cannot hold a line break or another control character"},
	"one_line":          {`^[^\x00\n\r]*$`, "cannot hold a line break"},
}

// bounds gives, for each rule that compares with a number, what it measures and how.
var bounds = map[string]struct {
	measure func(value) float64
	holds   func(got, bound float64) bool
	wanted  string
}{
	"gt": {value.number, func(got, bound float64) bool { return got > bound }, "must be more than %s"},
	"lt": {value.number, func(got, bound float64) bool { return got < bound }, "must be less than %s"},

	"gte": {value.number, atLeast, "must be at least %s"}, "lte": {value.number, atMost, "must be at most %s"},
	"min_len": {length, atLeast, "needs a length of at least %s"}, "max_len": {length, atMost, "can have at most %s characters"},
	"min_bytes": {size, atLeast, "needs a length of at least %s"}, "max_bytes": {size, atMost, "can have at most %s bytes"},
	"min_items": {count, atLeast, "needs %s or more items"}, "max_items": {count, atMost, "can have at most %s items"},
	"min_pairs": {count, atLeast, "needs %s or more entries"}, "max_pairs": {count, atMost, "can have at most %s entries"},
}

func atLeast(got, bound float64) bool { return got >= bound }
func atMost(got, bound float64) bool  { return got <= bound }
func size(v value) float64            { return float64(len(v.text())) }

func length(v value) float64 {
	if v.typeName == "bytes" {
		return size(v)
	}
	return float64(utf8.RuneCountInString(v.text()))
}

// compileRule gives a rule's test, or nil if it is not about one value.
func compileRule(name string, args []string) func(value) string {
	demand := func(holds func(value) bool, format string, parts ...any) func(value) string {
		return func(v value) string {
			if holds(v) {
				return ""
			}
			return fmt.Sprintf(format, parts...)
		}
	}
	matches := func(pattern string) func(value) bool {
		compiled := regexp.MustCompile(pattern) // A test compiles every rule.
		return func(v value) bool { return compiled.MatchString(v.text()) }
	}
	if bound, known := bounds[name]; known {
		limit, _ := strconv.ParseFloat(args[0], 64) // The generator wrote a number.
		return func(v value) string {
			switch {
			case bound.holds(bound.measure(v), limit):
				return ""
			case v.typeName == durationType:
				return fmt.Sprintf(bound.wanted, args[0]+"s")
			}
			return fmt.Sprintf(bound.wanted, args[0])
		}
	}
	if known, ok := wellKnown[name]; ok {
		return demand(matches(known.pattern), "%s", known.wanted)
	}
	// The table has no numbers for an enum's values, so one that is given by number passes.
	numbered := func(v value) bool { return isEnum(v.typeName) && !node.IsString(v.Node) }
	switch name {
	case "const":
		return demand(func(v value) bool {
			return strings.EqualFold(v.text(), args[0]) || args[0] == "true" && node.IsTrue(v.Node)
		}, "can only be %s", args[0])
	case "in":
		return demand(func(v value) bool { return slices.Contains(args, v.text()) || numbered(v) }, "must be one of %q", args)
	case "not_in":
		return demand(func(v value) bool { return !slices.Contains(args, v.text()) }, "cannot be %s", strings.Join(args, " or "))
	case "pattern":
		return demand(matches(args[0]), "must match %s", args[0])
	case "prefix":
		return demand(func(v value) bool { return strings.HasPrefix(v.text(), args[0]) }, "must start with %q", args[0])
	case "suffix":
		return demand(func(v value) bool { return strings.HasSuffix(v.text(), args[0]) }, "must end with %q", args[0])
	case "unique":
		return demand(func(v value) bool {
			texts := node.Texts(v.Node)
			return len(lists.Distinct(texts)) == len(texts)
		}, "cannot have an item twice")
	}
	return nil
}
