package lua

import (
	"slices"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

var (
	// environmentGlobals reach the real global table, or run code that does.
	environmentGlobals = []string{"_G", "require", "module", "getfenv", "setfenv", "load", "loadstring", "loadfile", "dofile", "package", "debug"}
	builtInModules     = []string{"bit", "coroutine", "ffi", "io", "jit", "math", "os", "string", "string.buffer", "table", "table.clear", "table.new"}
)

func (f *flow) evalAll(exprs []ast.Expr, in *scope) []*values {
	return lists.Map(exprs, func(expr ast.Expr) *values { return f.eval(expr, in) })
}

// eval loops over left operands, because LuaJIT puts no limit on a series such as a + b + c or a.b.c().
func (f *flow) eval(expr ast.Expr, in *scope) *values {
	var series []ast.Expr
	for ; expr != nil; expr = leftOperand(expr, in) {
		series = append(series, expr)
	}
	var result *values
	for _, next := range slices.Backward(series) {
		result = f.apply(next, result, in)
		f.evaluated[next] = result
	}
	return result
}

// leftOperand returns nil if there is none. A global that is called is not one, since it may be built in.
func leftOperand(expr ast.Expr, in *scope) ast.Expr {
	switch e := expr.(type) {
	case *ast.AttrGetExpr:
		return e.Object
	case *ast.FuncCallExpr:
		if field, _, ok := namedField(e.Func); ok {
			return field.Object
		}
		if e.Receiver != nil || in.global(e.Func) != "" {
			return e.Receiver
		}
		return e.Func
	case *ast.LogicalOpExpr:
		return e.Lhs
	case *ast.RelationalOpExpr:
		return e.Lhs
	case *ast.StringConcatOpExpr:
		return e.Lhs
	case *ast.ArithmeticOpExpr:
		return e.Lhs
	case *ast.UnaryMinusOpExpr:
		return e.Expr
	case *ast.UnaryNotOpExpr:
		return e.Expr
	case *ast.UnaryLenOpExpr:
		return e.Expr
	}
	return nil
}

// apply evaluates an expression whose left operand has been evaluated.
func (f *flow) apply(expr ast.Expr, left *values, in *scope) *values {
	f.noteOperands(expr, in)
	switch e := expr.(type) {
	case *ast.StringExpr:
		return f.literal(stringType, e.Value)
	case *ast.NumberExpr:
		return f.literal(numberType, f.script.tokens[tokenOf(e.Value)].text)
	case *ast.TrueExpr:
		return f.primitive(booleanType)
	case *ast.NilExpr, *ast.FalseExpr:
		return nil
	case *ast.IdentExpr:
		return in.read(f.variable(e, in))
	case *ast.AttrGetExpr:
		return in.read(f.attribute(e, left, in))
	case *ast.FuncCallExpr:
		return f.call(e, left, in)
	case *ast.FunctionExpr:
		return in.read(f.function(e, e.ParList.Names, in))
	case *ast.TableExpr:
		return f.table(e, in)
	case *ast.LogicalOpExpr:
		either := &values{}
		if e.Operator == "or" {
			f.copy(either, left)
			f.fallbacks = append(f.fallbacks, either)
		}
		if !isEmptyFallback(e) {
			f.copy(either, f.eval(e.Rhs, in))
		}
		return either
	case *ast.RelationalOpExpr:
		f.eval(e.Rhs, in)
	case *ast.StringConcatOpExpr:
		f.eval(e.Rhs, in)
		return f.primitive(stringType)
	case *ast.ArithmeticOpExpr:
		f.eval(e.Rhs, in)
	case *ast.Comma3Expr:
		if !in.variadic {
			f.reject(e, `"..." outside a function that takes it`)
		}
	}
	return f.anything()
}

func (f *flow) literal(of valueType, text string) *values {
	v := f.primitive(of)
	f.literals[v] = text
	return v
}

// isEmptyFallback recognises "handle:headers() or {}", where the table has no methods to call.
func isEmptyFallback(e *ast.LogicalOpExpr) bool {
	call, isCall := e.Lhs.(*ast.FuncCallExpr)
	table, isTable := e.Rhs.(*ast.TableExpr)
	return e.Operator == "or" && isCall && call.Receiver != nil && isTable && len(table.Fields) == 0
}

func (f *flow) variable(e *ast.IdentExpr, in *scope) *values {
	if l := in.local(e.Value); l != nil {
		f.localReads[e] = localRead{l, l.last, in, len(l.reads)}
		l.reads = append(l.reads, e)
		return f.orUnknown(l.holds)
	}
	if slices.Contains(environmentGlobals, e.Value) {
		f.escapes = append(f.escapes, Use{f.script.lineOf(e), e.Value})
	}
	if !slices.Contains(standardGlobals, e.Value) {
		f.unset[e] = e.Value
	}
	return f.orUnknown(f.globals.field(e.Value))
}

// key evaluates a table key, and returns it if it is a constant string.
func (f *flow) key(expr ast.Expr, in *scope) (string, bool) {
	f.lose(f.eval(expr, in))
	return constantString(expr)
}

func constantString(expr ast.Expr) (string, bool) {
	if text, ok := expr.(*ast.StringExpr); ok {
		return text.Value, true
	}
	return "", false
}

// namedField recognises table.name and table["name"].
func namedField(expr ast.Expr) (field *ast.AttrGetExpr, name string, ok bool) {
	if field, ok = expr.(*ast.AttrGetExpr); ok {
		name, ok = constantString(field.Key)
	}
	return field, name, ok
}

func (f *flow) attribute(e *ast.AttrGetExpr, tables *values, in *scope) *values {
	before := len(f.fields)
	name, named := f.key(e.Key, in)
	for i := before; i < len(f.fields); i++ {
		f.fields[i].inKey = true
	}
	read := fieldRead{table: tables, name: name, named: named, expr: e}
	f.fields = append(f.fields, read)
	if !named {
		f.searched = append(f.searched, tables)
		return f.anything()
	}
	if in.global(e.Object) == resolutionTable {
		f.resolutions = append(f.resolutions, read)
	}
	return f.member(tables, name)
}

func (f *flow) table(e *ast.TableExpr, in *scope) *values {
	table := &object{isTable: true, line: f.script.lineOf(e)}
	for _, field := range e.Fields {
		name, ok := f.key(field.Key, in)
		value := f.eval(field.Value, in)
		if ok {
			f.storeField(table, name, value)
		} else {
			f.lose(value)
		}
		table.open = table.open || !ok && field.Key != nil
	}
	made := &values{objects: []*object{table}}
	if table.open {
		f.lose(made)
	}
	return made
}

func (f *flow) call(e *ast.FuncCallExpr, left *values, in *scope) *values {
	args := f.evalAll(e.Args, in)
	if e.Receiver != nil {
		name := f.script.tokens[tokenOf(e.Method)]
		return f.method(call{e, left, name.text, name.line, slices.Insert(args, 0, left), in.function, in.always()})
	}
	if field, name, ok := namedField(e.Func); ok {
		return f.method(call{e, left, name, f.script.lineOf(field.Key), args, in.function, in.always()})
	}
	name := in.global(e.Func)
	if name == "" {
		return f.invoke(left, args)
	}
	if (name == "pairs" || name == "next") && len(args) > 0 {
		f.iterated = append(f.iterated, args[0])
	}
	result := &values{}
	f.afterWalk = append(f.afterWalk, func() {
		returned, builtIn := f.callBuiltIn(name, e, args, in)
		if !builtIn {
			returned = f.invoke(f.eval(e.Func, in), args)
		}
		f.copy(result, returned)
	})
	return result
}

func (f *flow) method(c call) *values {
	f.calls = append(f.calls, c)
	result, lookedUp := f.orUnknown(nil), false
	f.each(c.receiver, func(receiver *object) {
		switch {
		case returnsString(receiver, c.method):
			f.copy(result, f.primitive(stringType))
			if receiver.class == "" {
				f.lose(c.args...)
			}
		case receiver.class != "":
			f.add(result, f.instance(results[receiver.class][c.method], receiver.hook))
		case !lookedUp:
			lookedUp = true
			functions := f.member(c.receiver, c.method)
			c.caller.reads = append(c.caller.reads, functions)
			f.copy(result, f.invoke(functions, c.args))
		}
	})
	return result
}

func (f *flow) callBuiltIn(name string, e *ast.FuncCallExpr, args []*values, in *scope) (*values, bool) {
	switch {
	case f.globals.field(name).assigned:
	case name == "require" && len(args) == 1:
		module, named := constantString(e.Args[0])
		if named {
			f.imports = append(f.imports, moduleImport{Use{f.script.lineOf(e.Args[0]), module}, in.function})
		}
		return f.anything(), slices.Contains(builtInModules, module)
	case name == "setmetatable" && len(args) == 2:
		parents := f.member(args[1], "__index")
		f.each(args[0], func(table *object) {
			if table != f.unknown {
				f.copy(&table.parents, parents)
			}
		})
		f.lose(args...) // A metamethod may do anything with either.
		return args[0], true
	case name == "type":
		return f.anything(), true
	case (name == "pairs" || name == "ipairs" || name == "next") && len(args) > 0:
		f.each(args[0], func(table *object) {
			if table.class == "" {
				f.searched = append(f.searched, &values{objects: []*object{table}})
			}
		})
		return f.anything(), true
	case name == "tostring":
		return f.primitive(stringType), true
	case name == "assert" && len(args) > 0:
		f.lose(args[1:]...) // It returns these too.
		return args[0], true
	case name == "pcall" && len(args) > 0:
		return f.protect(args[0], args[1:]), true
	case name == "xpcall" && len(args) > 1:
		f.lose(args[1]) // It gets whatever error() is given.
		return f.protect(args[0], args[2:]), true
	}
	return nil, false
}

func (f *flow) protect(functions *values, args []*values) *values {
	f.each(functions, func(function *object) { function.protected = true })
	f.lose(f.invoke(functions, args))
	return f.anything()
}
