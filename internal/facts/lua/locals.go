package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// local is a local variable, and what the script does with it. Unlike the values that it holds, the rest heeds the order of statements, and nil.
type local struct {
	holds    *values
	function *object
	// last is the latest assignment that the walk has passed.
	last write
	// varies means that the assignments are not all of one type, and shared that another function makes one.
	varies, shared bool
	reads          []ast.Expr
}

// write is an assignment. Its type is "" unless the value is written out.
type write struct {
	of valueType
	in *scope
}

// localRead is a place where a local is read.
type localRead struct {
	*local
	after write
	in    *scope
	// earlier counts the reads that the walk passed before.
	earlier int
}

func (s *scope) noteWrite(target ast.Expr, of valueType) {
	variable, ok := target.(*ast.IdentExpr)
	if !ok || s.local(variable.Value) == nil {
		return
	}
	l := s.local(variable.Value)
	l.varies = l.varies || of != l.last.of
	l.shared = l.shared || s.function != l.function
	l.last = write{of, s}
}

// writtenType is the type of a value that is written out, or "".
func writtenType(expr ast.Expr) valueType {
	switch expr.(type) {
	case *ast.NilExpr:
		return nilType
	case *ast.TrueExpr, *ast.FalseExpr, *ast.UnaryNotOpExpr:
		return booleanType
	case *ast.NumberExpr:
		return numberType
	case *ast.StringExpr:
		return stringType
	case *ast.TableExpr:
		return tableType
	case *ast.FunctionExpr:
		return functionType
	}
	return ""
}

// assignedType is the type that a list of expressions gives the variable at an index.
func assignedType(exprs []ast.Expr, index int) valueType {
	switch {
	case index < len(exprs):
		return writtenType(exprs[index])
	case expands(exprs):
		return ""
	}
	return nilType
}

// expands reports whether the last expression may stand for several values.
func expands(exprs []ast.Expr) bool {
	if len(exprs) == 0 {
		return false
	}
	switch exprs[len(exprs)-1].(type) {
	case *ast.FuncCallExpr, *ast.Comma3Expr:
		return true
	}
	return false
}

// sureType is the type of a value that is written out, or of a local that can only hold such a value here. Otherwise it is "".
func (in *inspector) sureType(expr ast.Expr) valueType {
	read, isLocal := in.flow.localReads[expr]
	switch {
	case in.debugs:
		return ""
	case !isLocal:
		return writtenType(expr)
	case read.after.of == "" || read.varies && (in.flow.jumps || !read.followsWrite()) || in.mayBeGuarded(read):
		return ""
	}
	return read.after.of
}

// followsWrite reports whether every way to the read passes the assignment before it last.
func (r localRead) followsWrite() bool {
	if r.shared || r.in.function != r.function || r.in.loopBody != r.after.in.loopBody {
		return false
	}
	for s := r.in; s != nil; s = s.outer {
		if s.block == r.after.in.block {
			return true
		}
	}
	return false
}

// mayBeGuarded trusts a script that has looked at the variable, or passed it on, since that may keep it from the read.
func (in *inspector) mayBeGuarded(r localRead) bool {
	first := lazy.Entry(in.firstLook, r.local, func() int {
		return slices.IndexFunc(r.reads, func(e ast.Expr) bool { return !in.flow.isOperand[e] })
	})
	return first >= 0 && (first < r.earlier || r.in.function != r.function)
}
