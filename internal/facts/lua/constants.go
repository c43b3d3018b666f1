package lua

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// constant returns a number as it is written, or a string without its quotes or brackets. Escapes stay as they are written.
func (t token) constant() (string, bool) {
	if t.kind != literal {
		return t.text, t.kind == number
	}
	quotes := 1
	if t.text[0] == '[' {
		quotes = len(longBracket().FindString(t.text))
	}
	return t.text[quotes : len(t.text)-quotes], true
}

// Constants lists the script's numbers and strings. Comments do not count.
func (s *Script) Constants() []string {
	var constants []string
	for _, t := range s.tokens {
		if text, is := t.constant(); is {
			constants = append(constants, text)
		}
	}
	return constants
}

// argument returns the one number or string that a call is ever given at an index, where 0 is the object.
// It is "" if the script computes it, or spells it with an escape or a line break.
func (s *Script) argument(c call, index int) string {
	// What an unknown table or function gives is copied from nowhere, and shows only in the type.
	if index >= len(c.args) || c.args[index].valueType() == "" {
		return ""
	}
	if text := s.flow.literals[onlyOrigin(c.args[index], nil)]; !strings.ContainsAny(text, "\\\r\n") {
		return text
	}
	return ""
}

// callsOf lists the calls of some methods on any object. With a dot, only a call on one of Envoy's objects counts.
func (s *Script) callsOf(methods ...string) []call {
	return lists.Filter(slices.Concat(s.flow.calls, s.flow.otherCalls), func(c call) bool {
		return slices.Contains(methods, c.method) && (c.expr.Receiver != nil || c.receiver.class() != "")
	})
}

// Calls reports whether the script calls a method of the name, or hands on the handle's, as to pcall.
func (s *Script) Calls(method string) bool {
	return len(s.callsOf(method)) > 0 || s.flow.probed[qualified(handle, method)]
}

// ConstantArguments has the arguments of each call of a method. One that is not a known number or string is "".
func (s *Script) ConstantArguments(method string) [][]string {
	return lists.Map(s.callsOf(method), func(c call) (arguments []string) {
		for index := 1; index < len(c.args); index++ {
			arguments = append(arguments, s.argument(c, index))
		}
		return arguments
	})
}

// CalledClusters lists, by line, the clusters that the script is known to give to httpCall.
func (s *Script) CalledClusters() []Use {
	var uses []Use
	for _, c := range s.callsOf("httpCall") {
		if exprs, _ := c.arguments(); len(exprs) > 1 && s.argument(c, 1) != "" {
			uses = append(uses, Use{s.lineOf(exprs[0]), s.argument(c, 1)})
		}
	}
	slices.SortStableFunc(uses, func(a, b Use) int { return a.Line - b.Line })
	return uses
}
