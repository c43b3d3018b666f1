package lua

import (
	"maps"
	"slices"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
)

const (
	requestHook  = "envoy_on_request"
	responseHook = "envoy_on_response"
)

// call is a call of a method.
type call struct {
	expr     *ast.FuncCallExpr
	receiver *values
	method   string
	line     int
	args     []*values // the first is the object
	caller   *object
	// always means that the call is made whenever its function runs.
	always bool
}

// fieldRead is a place where a field is read without being called.
type fieldRead struct {
	table *values
	expr  *ast.AttrGetExpr
	// name is the key, if that is a constant string.
	name  string
	named bool
	// inKey means that the read is a part of another one's key.
	inKey bool
}

// flow follows Envoy's objects from the hooks through variables, table fields, arguments and results.
// It ignores the order of statements, so a variable has a class only if every assignment agrees.
// One walk over the script connects the values, and the solver then fills them.
type flow struct {
	solver
	script  *Script
	globals *object
	// main is the script's top level, which runs when Envoy loads it.
	main       *object
	envoy      map[envoyObject]*object
	primitives map[valueType]*object
	// afterWalk holds the steps that need to know which globals the script assigns.
	afterWalk  []func()
	fields     []fieldRead
	operands   []nonNilUse
	isOperand  map[ast.Expr]bool
	imports    []moduleImport
	localReads map[ast.Expr]localRead
	// runsModule means that a module is required only for what it does, which may be to define a hook.
	runsModule bool
	// errorCalls holds the calls of error() that are made whenever their function runs, and jumps means that there is a goto.
	errorCalls []call
	jumps      bool
	// unset holds the reads of globals that neither LuaJIT nor the script defines.
	unset map[ast.Expr]string
	// otherCalls holds the calls of methods and fields on all but Envoy's objects.
	otherCalls []call
	// literals gives the text of each string and number that the script writes out.
	literals map[*values]string
	// unfollowed holds what lose is given, and searched the tables whose fields are read by a loop or under a computed key.
	unfollowed, searched []*values
	// iterated holds what pairs and next are given.
	iterated []*values
	// evaluated gives the values of each expression, and fallbacks holds those of each "or".
	evaluated map[ast.Expr]*values
	fallbacks []*values

	// calls holds, once the flow is solved, only the calls on Envoy's objects.
	calls []call
	// probed holds the methods that are read as fields, which is how a script tests for one.
	probed      map[string]bool
	resolutions []fieldRead
	escapes     []Use
	fault       *SyntaxError
}

func trace(script *Script, chunk []ast.Stmt) *flow {
	f := &flow{
		solver: solver{unknown: &object{}}, script: script, globals: &object{}, main: &object{},
		envoy: map[envoyObject]*object{}, primitives: map[valueType]*object{}, probed: map[string]bool{}, unset: map[ast.Expr]string{},
		literals: map[*values]string{}, evaluated: map[ast.Expr]*values{},
		isOperand: map[ast.Expr]bool{}, localReads: map[ast.Expr]localRead{},
	}
	f.add(f.globals.field("_G"), f.globals)
	f.block(chunk, &scope{function: f.main, variadic: true})
	for _, step := range f.afterWalk {
		step()
	}
	for _, hook := range []string{requestHook, responseHook} {
		f.invoke(f.globals.field(hook), []*values{{objects: []*object{f.instance(handle, hook)}}})
		f.main.reads = append(f.main.reads, f.globals.field(hook))
	}
	f.solve()

	f.otherCalls = lists.Filter(f.calls, func(c call) bool { return c.receiver.class() == "" })
	maps.DeleteFunc(f.unset, func(_ ast.Expr, name string) bool { return f.globals.field(name).assigned })
	f.calls = slices.DeleteFunc(f.calls, func(c call) bool { return c.receiver.class() == "" })
	for _, read := range f.fields {
		if of := read.table.class(); of != "" && read.named {
			f.probed[qualified(of, read.name)] = true
		}
	}
	f.escapes = slices.DeleteFunc(f.escapes, func(use Use) bool { return use.Name != "_G" && f.globals.defines(use.Name) })
	slices.SortStableFunc(f.escapes, func(a, b Use) int { return a.Line - b.Line })
	f.markLost()
	if f.globals.defines(resolutionTable) {
		f.resolutions = nil
	}
	return f
}

// envoyObject names the objects of one class in one hook.
type envoyObject struct {
	class class
	hook  string
}

func (f *flow) instance(of class, hook string) *object {
	if of == "" {
		return f.unknown
	}
	return lazy.Entry(f.envoy, envoyObject{of, hook}, func() *object { return &object{class: of, hook: hook} })
}

func (f *flow) primitive(of valueType) *values {
	return &values{objects: []*object{lazy.Entry(f.primitives, of, func() *object { return &object{primitive: of} })}}
}

// member is what the tables, or those that they inherit from, hold under a name.
func (f *flow) member(tables *values, name string) *values {
	found, searched := f.orUnknown(nil), &values{}
	f.copy(searched, tables)
	f.each(searched, func(table *object) {
		if table == f.unknown {
			f.add(found, f.unknown)
			return
		}
		f.copy(found, table.field(name))
		f.copy(searched, &table.parents)
	})
	return found
}

func (f *flow) store(tables *values, name string, stored *values) {
	f.each(tables, func(table *object) {
		if table == f.unknown {
			f.lose(stored)
		} else if table.primitive == "" {
			f.storeField(table, name, stored)
		}
	})
}

func (f *flow) storeField(table *object, name string, stored *values) {
	table.field(name).assigned = true
	f.copy(table.field(name), stored)
}

// invoke passes arguments to the functions and returns their first result.
func (f *flow) invoke(functions *values, args []*values) *values {
	returned := f.orUnknown(nil)
	f.each(functions, func(function *object) {
		if function.result == nil {
			f.add(returned, f.unknown)
			f.lose(args...)
			return
		}
		function.given = append(function.given, args...)
		for index, param := range function.params {
			if index < len(args) {
				f.copy(param, args[index])
			} else {
				param.vary() // The last argument may stand for several.
			}
		}
		f.lose(args[min(len(args), len(function.params)):]...)
		f.copy(returned, function.result)
	})
	return returned
}

func (f *flow) reject(node ast.PositionHolder, message string) {
	if f.fault == nil {
		f.fault = &SyntaxError{Line: f.script.lineOf(node), Message: message}
	}
}
