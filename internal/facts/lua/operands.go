package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// The uses of a value that fail on nil. Each completes "the script ...".
const (
	indexes      = "indexes" // for both a field and a method
	calls        = "calls"
	concatenates = "concatenates"
	calculates   = "calculates with"
	orders       = "compares the size of"
	measures     = "takes the length of"
	iterates     = "iterates over"
	storesUnder  = "stores a value under"
)

// refusedTypes gives the other types on which each use fails, without a metamethod.
var refusedTypes = map[string][]valueType{
	indexes:      {booleanType, numberType, functionType},
	calls:        {booleanType, numberType, stringType, tableType},
	concatenates: {booleanType, tableType, functionType},
	calculates:   {booleanType, tableType, functionType},
	orders:       {booleanType, tableType, functionType},
	measures:     {booleanType, numberType, functionType},
	iterates:     {booleanType, numberType, stringType, functionType},
}

var metamethod = lazy.NewRegexp(`__(call|concat|add|sub|mul|div|mod|pow|unm|lt|le)\b`)

// nonNilUse is an expression that is used in a way that fails on nil.
type nonNilUse struct {
	expr     ast.Expr
	use      string
	function *object
}

func (f *flow) noteOperand(use string, in *scope, exprs ...ast.Expr) {
	for _, each := range exprs {
		if each != nil {
			f.operands = append(f.operands, nonNilUse{each, use, in.function})
			f.isOperand[each] = true
		}
	}
}

func (f *flow) noteOperands(expr ast.Expr, in *scope) {
	switch e := expr.(type) {
	case *ast.AttrGetExpr:
		f.noteOperand(indexes, in, e.Object)
	case *ast.FuncCallExpr:
		f.noteOperand(indexes, in, e.Receiver)
		if name := in.global(e.Func); (name == "pairs" || name == "ipairs") && len(e.Args) > 0 {
			f.noteOperand(iterates, in, e.Args[0])
		}
		if field, _, ok := namedField(e.Func); ok {
			f.noteOperand(indexes, in, field.Object)
		} else {
			f.noteOperand(calls, in, e.Func)
		}
	case *ast.StringConcatOpExpr:
		f.noteOperand(concatenates, in, e.Lhs, e.Rhs)
	case *ast.ArithmeticOpExpr:
		f.noteOperand(calculates, in, e.Lhs, e.Rhs)
	case *ast.UnaryMinusOpExpr:
		f.noteOperand(calculates, in, e.Expr)
	case *ast.UnaryLenOpExpr:
		f.noteOperand(measures, in, e.Expr)
	case *ast.RelationalOpExpr:
		if e.Operator != "==" && e.Operator != "~=" {
			f.noteOperand(orders, in, e.Lhs, e.Rhs)
		}
	}
}

// checkOperandTypes finds the likes of "a" .. nil, and of t.name where the local t is nil.
func (in *inspector) checkOperandTypes() {
	overloads := metamethod().MatchString(in.source)
	for _, o := range in.flow.operands {
		got := in.sureType(o.expr)
		if got != nilType && !slices.Contains(refusedTypes[o.use], got) {
			continue
		}
		// The other operand's metamethod may take anything.
		if overloads && (got == tableType || o.use == concatenates || o.use == calculates || o.use == orders) {
			continue
		}
		if variable, ok := o.expr.(*ast.IdentExpr); ok {
			in.report(Raises, in.lineOf(o.expr), o.function, "assign the intended value first",
				"the script %s the local %s, which is always %s here", o.use, variable.Value, got)
		} else {
			in.report(Raises, in.lineOf(o.expr), o.function, "write the intended value", "the script %s %s", o.use, got)
		}
	}
}

// checkErrorCalls finds an error() that a hook, or the top level, cannot get around.
func (in *inspector) checkErrorCalls() {
	f := in.flow
	if f.globals.field("error").assigned || f.jumps {
		return
	}
	for _, c := range f.errorCalls {
		if slices.Contains([]*object{f.main, f.globals.field(requestHook).only(), f.globals.field(responseHook).only()}, c.caller) {
			in.report(Raises, c.line, c.caller, "remove it, or refuse the request with respond()", "the script always calls error()")
		}
	}
}
