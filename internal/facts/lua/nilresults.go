package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// RaisesWithout returns the line at which the script is sure to raise an error if the dynamic metadata lacks a namespace.
func (s *Script) RaisesWithout(namespace string) (line int, raises bool) {
	if s.StringLine(namespace) == 0 {
		return 0, false
	}
	in := &inspector{Script: s, live: s.flow.liveFunctions(), tested: s.testedNames()}
	for _, c := range s.flow.calls {
		if c.method == "get" && c.receiver.class() == dynamicMetadata && len(c.args) == 2 && s.argument(c, 1) == namespace {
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
	result := f.evaluated[c.expr]
	holders := reach(targets, result)
	for expr, v := range f.evaluated {
		if holders[v] && in.mayTest(expr) {
			return 0, false
		}
	}
	replaced := reach(targets, f.fallbacks...)
	for _, o := range f.operands {
		v := f.evaluated[o.expr]
		if holders[v] && !replaced[v] && onlyOrigin(v, result) == result && in.live[o.function] && !o.function.guarded() {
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

// onlyOrigin returns the one place that all the values are copied from, or nil. It looks no further back than last, which may be nil.
func onlyOrigin(v, last *values) (origin *values) {
	seen := map[*values]bool{nil: true}
	for queue := []*values{v}; len(queue) > 0; queue = queue[1:] {
		switch each := queue[0]; {
		case seen[each]:
		case each != last && len(each.sources) > 0:
			queue = append(queue, each.sources...)
		case origin != nil:
			return nil
		default:
			origin = each
		}
		seen[queue[0]] = true
	}
	return origin
}
