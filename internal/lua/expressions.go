package lua

import (
	"maps"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

var (
	// environmentGlobals reach the real global table, or run code that does.
	environmentGlobals = []string{"_G", "require", "module", "getfenv", "setfenv", "load", "loadstring", "loadfile", "dofile", "package", "debug"}
	builtInModules     = []string{"bit", "coroutine", "ffi", "io", "jit", "math", "os", "string", "string.buffer", "table", "table.clear", "table.new"}
)

func (f *flow) evalAll(exprs []ast.Expr, in *scope) []values {
	list := make([]values, len(exprs))
	for index, expr := range exprs {
		list[index] = f.eval(expr, in)
	}
	return list
}

func (f *flow) eval(expr ast.Expr, in *scope) values {
	switch e := expr.(type) {
	case *ast.NilExpr, *ast.FalseExpr:
		return nil
	case *ast.IdentExpr:
		return f.variable(e, in)
	case *ast.AttrGetExpr:
		return f.attribute(e, in)
	case *ast.FuncCallExpr:
		return f.call(e, in)
	case *ast.FunctionExpr:
		return f.function(e, e.ParList.Names, in)
	case *ast.TableExpr:
		return f.table(e, in)
	case *ast.LogicalOpExpr:
		left, either := f.eval(e.Lhs, in), values{}
		if e.Operator == "or" {
			maps.Copy(either, left)
		}
		if !isEmptyFallback(e) {
			maps.Copy(either, f.eval(e.Rhs, in))
		}
		return either
	case *ast.Comma3Expr:
		if !in.variadic {
			f.reject(e, `"..." outside a function that takes it`)
		}
	}
	f.evalAll(operands(expr), in)
	return f.anything()
}

// isEmptyFallback recognises "handle:headers() or {}", where the table has no methods to call.
func isEmptyFallback(e *ast.LogicalOpExpr) bool {
	call, isCall := e.Lhs.(*ast.FuncCallExpr)
	table, isTable := e.Rhs.(*ast.TableExpr)
	return e.Operator == "or" && isCall && call.Receiver != nil && isTable && len(table.Fields) == 0
}

func operands(expr ast.Expr) []ast.Expr {
	switch e := expr.(type) {
	case *ast.RelationalOpExpr:
		return []ast.Expr{e.Lhs, e.Rhs}
	case *ast.StringConcatOpExpr:
		return []ast.Expr{e.Lhs, e.Rhs}
	case *ast.ArithmeticOpExpr:
		return []ast.Expr{e.Lhs, e.Rhs}
	case *ast.UnaryMinusOpExpr:
		return []ast.Expr{e.Expr}
	case *ast.UnaryNotOpExpr:
		return []ast.Expr{e.Expr}
	case *ast.UnaryLenOpExpr:
		return []ast.Expr{e.Expr}
	}
	return nil
}

// builtIn is the name of the global that expr is, provided that the script has not defined it.
func (f *flow) builtIn(expr ast.Expr, in *scope) string {
	name, ok := expr.(*ast.IdentExpr)
	if !ok || in.local(name.Value) != nil || name.Value != "_G" && len(f.globals.fields[name.Value]) > 0 {
		return ""
	}
	return name.Value
}

func (f *flow) variable(e *ast.IdentExpr, in *scope) values {
	if slices.Contains(environmentGlobals, f.builtIn(e, in)) {
		f.escapes = append(f.escapes, Use{f.script.lineOf(e), e.Value})
	}
	if local := in.local(e.Value); local != nil {
		return f.orUnknown(local)
	}
	return f.orUnknown(f.globals.fields[e.Value])
}

// key evaluates a table key, and returns it if it is a constant string.
func (f *flow) key(expr ast.Expr, in *scope) (string, bool) {
	f.eval(expr, in)
	return constantString(expr)
}

func constantString(expr ast.Expr) (string, bool) {
	if text, ok := expr.(*ast.StringExpr); ok {
		return text.Value, true
	}
	return "", false
}

func (f *flow) attribute(e *ast.AttrGetExpr, in *scope) values {
	tables := f.eval(e.Object, in)
	name, ok := f.key(e.Key, in)
	if !ok {
		return f.anything()
	}
	if of := tables.class(); of != "" {
		f.probed[qualified(of, name)] = true
	}
	if f.builtIn(e.Object, in) == resolutionTable {
		f.resolutions = append(f.resolutions, e)
	}
	return f.member(tables, name)
}

func (f *flow) table(e *ast.TableExpr, in *scope) values {
	f.madeAt(e).isTable = true
	table := values{f.madeAt(e): true}
	for _, field := range e.Fields {
		name, ok := f.key(field.Key, in)
		value := f.eval(field.Value, in)
		if ok {
			f.store(table, name, value)
		}
	}
	return table
}

func (f *flow) call(e *ast.FuncCallExpr, in *scope) values {
	if e.Receiver != nil {
		name := f.script.tokens[methodToken(e.Method)]
		receiver := f.eval(e.Receiver, in)
		args := append([]values{receiver}, f.evalAll(e.Args, in)...)
		return f.method(receiver, call{e, receiver.class(), name.text, name.line, in.guarded, args})
	}
	if field, ok := e.Func.(*ast.AttrGetExpr); ok {
		if name, ok := constantString(field.Key); ok {
			receiver := f.eval(field.Object, in)
			return f.method(receiver, call{e, receiver.class(), name, f.script.lineOf(field.Key), in.guarded, f.evalAll(e.Args, in)})
		}
	}
	args := f.evalAll(e.Args, in)
	if result, ok := f.callBuiltIn(f.builtIn(e.Func, in), e, args); ok {
		return result
	}
	return f.invoke(f.eval(e.Func, in), args)
}

func (f *flow) method(receiver values, c call) values {
	if c.class == "" {
		return f.invoke(f.member(receiver, c.method), c.args)
	}
	f.calls = append(f.calls, c)
	return f.instance(results[c.class][c.method])
}

func (f *flow) callBuiltIn(name string, e *ast.FuncCallExpr, args []values) (values, bool) {
	switch {
	case name == "require" && len(args) == 1:
		module, _ := constantString(e.Args[0])
		return f.anything(), slices.Contains(builtInModules, module)
	case name == "setmetatable" && len(args) == 2:
		for table := range args[0] {
			if table != f.unknown {
				f.add(table.parents, f.member(args[1], "__index"))
			}
		}
		return args[0], true
	case name == "assert" && len(args) > 0:
		return args[0], true
	case name == "pcall" && len(args) > 0:
		return f.protect(args[0], args[1:]), true
	case name == "xpcall" && len(args) > 1:
		return f.protect(args[0], args[2:]), true
	}
	return nil, false
}

func (f *flow) protect(functions values, args []values) values {
	f.add(f.protected, functions)
	f.invoke(functions, args)
	return f.anything()
}
