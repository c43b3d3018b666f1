package lua

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// FailureKind is a way in which a script that parses goes wrong on every Envoy.
type FailureKind int

// Each kind but NoEffect and AlwaysNil raises an error.
const (
	WrongHook FailureKind = iota + 1
	NoEffect
	BadArgument
	Undefined
	ModuleMissing
	AlwaysNil
	NilResult
	Raises
)

// Failure is a statement that goes wrong whenever it is reached.
type Failure struct {
	Kind FailureKind
	Line int
	// Cause states the fault, and Fix what to write instead. Neither quotes a value, which may be a credential.
	Cause, Fix string
	// AtLoad means that the statement is at the top level, where an error makes Envoy refuse the script.
	AtLoad bool
	// Guarded means that it is in a function given to pcall, so the script may handle the error.
	Guarded bool
	// Asynchronous means that the fault is in the headers of an httpCall whose answer the script does not wait for.
	Asynchronous bool
}

// inspector looks for failures in a solved flow.
type inspector struct {
	*Script
	// live holds the functions that the hooks or the top level may call.
	live map[*object]bool
	// tested holds the names whose presence or type the script looks at, and the latter also as "type(NAME".
	tested map[string]bool
	// constants holds the script's strings, in lower case.
	constants map[string]bool
	// debugs means that the script reaches the debug library, which can set locals and give nil a metatable.
	debugs bool
	// firstLook holds, for a local, the index of the first read that nil would not fail, or -1.
	firstLook map[*local]int
	found     []Failure
}

// Failures lists what goes wrong in the code that Envoy may run, by line. Methods that Envoy lacks are Port's to report.
func (s *Script) Failures() []Failure {
	in := &inspector{Script: s, live: s.flow.liveFunctions(), tested: s.testedNames(), firstLook: map[*local]int{}}
	in.debugs = slices.ContainsFunc(s.flow.escapes, func(use Use) bool { return use.Name == "debug" })
	in.constants = lists.Set(lists.Map(s.Constants(), strings.ToLower))
	for _, c := range s.flow.calls {
		in.checkHook(c)
		in.checkArguments(c)
	}
	in.checkOperands()
	in.checkOperandTypes()
	in.checkErrorCalls()
	in.checkLibraryCalls()
	in.checkImports()
	slices.SortStableFunc(in.found, func(a, b Failure) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(in.found)
}

// Unfollowed returns the line of the first table or function that was not followed, since a variable held MaxValues before it.
func (s *Script) Unfollowed() (line int, found bool) {
	if s.flow.dropped == nil {
		return 0, false
	}
	return max(s.flow.dropped.line, 1), true
}

func (in *inspector) report(kind FailureKind, line int, function *object, fix, format string, args ...any) {
	if in.live[function] {
		in.found = append(in.found, Failure{
			Kind: kind, Line: line, Cause: fmt.Sprintf(format, args...), Fix: fix, AtLoad: function == in.flow.main, Guarded: function.guarded(),
		})
	}
}

func (f *flow) liveFunctions() map[*object]bool {
	live := map[*object]bool{f.main: true}
	for pending := []*object{f.main}; len(pending) > 0; pending = pending[1:] {
		for _, read := range pending[0].reads {
			for _, o := range read.objects {
				if o.result != nil && !live[o] {
					live[o], pending = true, append(pending, o)
				}
			}
		}
	}
	return live
}

// testedNames finds "if NAME then", "NAME or", "NAME ~= nil", "type(NAME)" and their like, for variables and fields.
func (s *Script) testedNames() map[string]bool {
	tested := map[string]bool{}
	for i, t := range s.tokens {
		if t.kind != word {
			continue
		}
		after := s.textAt(i + 1)
		if after == ")" && s.textAt(i-2) == "type" {
			tested[t.text], tested["type("+t.text] = true, true
		} else if slices.Contains([]string{"then", "and", "or", "==", "~="}, after) {
			tested[t.text] = true
		}
	}
	return tested
}

func (s *Script) textAt(index int) string {
	if index < 0 || index >= len(s.tokens) {
		return ""
	}
	return s.tokens[index].text
}

// arguments returns the expressions after the object, and whether the last may stand for several values.
func (c call) arguments() (exprs []ast.Expr, open bool) {
	exprs = c.expr.Args
	if c.expr.Receiver == nil && len(exprs) > 0 {
		exprs = exprs[1:]
	}
	return exprs, expands(c.expr.Args)
}
