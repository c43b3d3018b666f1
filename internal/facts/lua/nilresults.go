package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// RaisesWithout returns the line at which the script is sure to raise an error if the dynamic metadata lacks a namespace.
func (s *Script) RaisesWithout(namespace string) (line int, raises bool) {
	if _, found := s.Literal(namespace); !found {
		return 0, false
	}
	in := &inspector{Script: s, live: s.flow.liveFunctions(), tested: s.testedNames()}
	_, sources := s.flow.copyLinks()
	for _, c := range s.flow.calls {
		if c.method != "get" || c.receiver.class() != dynamicMetadata || len(c.args) != 2 {
			continue
		}
		if origin := sources.onlyOrigin(c.args[1]); origin != nil && s.flow.literals[origin] == namespace {
			if line, raises = in.raisesOnNil(c); raises {
				return line, true
			}
		}
	}
	return 0, false
}

// raisesOnNil finds a use of a call's result that fails on nil, where the script has no test, fallback or pcall for that.
func (in *inspector) raisesOnNil(c call) (line int, raises bool) {
	// Each search reads the whole script.
	if len(in.found) >= maxAdvised {
		return 0, false
	}
	f := in.flow
	targets, sources := f.copyLinks()
	result := f.evaluated[c.expr]
	delete(sources, result) // What it would be otherwise does not count.
	holders := targets.reach(result)
	for expr, v := range f.evaluated {
		if holders[v] && in.mayTest(expr) {
			return 0, false
		}
	}
	replaced := targets.reach(f.fallbacks...)
	for _, o := range f.operands {
		v := f.evaluated[o.expr]
		if holders[v] && !replaced[v] && sources.onlyOrigin(v) == result && in.live[o.function] && !o.function.guarded() {
			return max(in.lineOf(o.expr), c.line), true
		}
	}
	return 0, false
}

// mayTest reports whether the script looks, anywhere, at whether a variable or field of this name is nil.
func (in *inspector) mayTest(expr ast.Expr) bool {
	_, name, isField := namedField(expr)
	if variable, ok := expr.(*ast.IdentExpr); ok {
		name = variable.Value
	} else if !isField {
		return false
	}
	for i, t := range in.tokens {
		opener := in.textAt(i - 1)
		if opener == "(" {
			opener = in.textAt(i - 2)
		}
		if t.text == name && in.textAt(i+1) == ")" && slices.Contains([]string{"if", "elseif", "not", "and", "or", "==", "~="}, opener) {
			return true
		}
	}
	return in.tested[name]
}

// onlyOrigin returns the one place that all the values are copied from, or nil.
func (l links) onlyOrigin(v *values) *values {
	var origin *values
	for each := range l.reach(v) {
		if slices.ContainsFunc(l[each], func(from *values) bool { return from != nil }) {
			continue
		}
		if origin != nil {
			return nil
		}
		origin = each
	}
	return origin
}
