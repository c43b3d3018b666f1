package lua

import (
	"maps"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

const (
	requestHook  = "envoy_on_request"
	responseHook = "envoy_on_response"
)

// object stands for the values made at one place in a script: a table, a function, or an object from Envoy.
type object struct {
	class   class
	isTable bool
	fields  map[string]values
	parents values // the tables reached through __index
	params  []values
	results values
}

// values holds all that a variable or expression can be, nil apart.
type values map[*object]bool

// class is the class of the values if they can be nothing but one kind of Envoy object.
func (v values) class() class {
	if len(v) == 1 {
		for only := range v {
			return only.class
		}
	}
	return ""
}

// tableFields lists the named fields of the values if they can be nothing but one table of the script's.
func (v values) tableFields() ([]string, bool) {
	for only := range v {
		if len(v) == 1 && only.isTable {
			return slices.Sorted(maps.Keys(only.fields)), true
		}
	}
	return nil, false
}

// call is a call of a method on an Envoy object.
type call struct {
	expr    *ast.FuncCallExpr
	class   class
	method  string
	line    int
	guarded bool
	args    []values // the first is the object
}

// flow follows Envoy's objects from the hooks through variables, table fields, arguments and results.
// It ignores the order of statements, so a variable has a class only if every assignment agrees.
type flow struct {
	script    *Script
	main      *object
	globals   *object
	unknown   *object
	made      map[ast.Expr]*object
	envoy     map[class]*object
	locals    map[declaration]values
	protected values // the functions given to pcall
	changed   bool
	// settled means that all that can be followed has been, so whatever is still empty is unknown.
	settled bool

	// The rest is recorded anew by each pass.
	calls       []call
	probed      map[string]bool // the methods read as fields, which is how a script tests for one
	resolutions []*ast.AttrGetExpr
	escapes     []Use
	fault       *SyntaxError
}

type declaration struct {
	node  ast.PositionHolder
	index int
}

func trace(script *Script, chunk []ast.Stmt) *flow {
	f := &flow{
		script: script, main: newObject(), globals: newObject(), unknown: newObject(), protected: values{},
		made: map[ast.Expr]*object{}, envoy: map[class]*object{}, locals: map[declaration]values{},
	}
	f.globals.field("_G")[f.globals] = true
	for _, f.settled = range []bool{false, true} {
		for f.changed = true; f.changed; {
			f.pass(chunk)
		}
	}
	return f
}

func (f *flow) pass(chunk []ast.Stmt) {
	f.changed, f.calls, f.resolutions, f.escapes, f.probed = false, nil, nil, nil, map[string]bool{}
	f.block(chunk, &scope{function: f.main, variadic: true})
	for _, hook := range []string{requestHook, responseHook} {
		f.invoke(f.globals.field(hook), []values{f.instance(handle)})
	}
}

func newObject() *object {
	return &object{fields: map[string]values{}, parents: values{}, results: values{}}
}

func (o *object) field(name string) values {
	if o.fields[name] == nil {
		o.fields[name] = values{}
	}
	return o.fields[name]
}

func (f *flow) add(to, from values) {
	for value := range from {
		if !to[value] {
			to[value], f.changed = true, true
		}
	}
}

func (f *flow) anything() values { return values{f.unknown: true} }

func (f *flow) orUnknown(v values) values {
	if len(v) == 0 && f.settled {
		return f.anything()
	}
	return v
}

func (f *flow) instance(of class) values {
	if of == "" {
		return f.anything()
	}
	if f.envoy[of] == nil {
		f.envoy[of] = newObject()
		f.envoy[of].class = of
	}
	return values{f.envoy[of]: true}
}

func (f *flow) madeAt(expr ast.Expr) *object {
	if f.made[expr] == nil {
		f.made[expr] = newObject()
	}
	return f.made[expr]
}

// member is what the tables, or those that they inherit from, hold under a name.
func (f *flow) member(tables values, name string) values {
	found, seen := values{}, values{}
	var search func(values)
	search = func(tables values) {
		for table := range tables {
			if seen[table] {
				continue
			}
			seen[table] = true
			for value := range table.fields[name] {
				found[value] = true
			}
			search(table.parents)
		}
	}
	search(tables)
	if seen[f.unknown] {
		found[f.unknown] = true
	}
	return f.orUnknown(found)
}

func (f *flow) store(tables values, name string, stored values) {
	for table := range tables {
		if table != f.unknown {
			f.add(table.field(name), stored)
		}
	}
}

// invoke passes arguments to the functions and returns their first result.
func (f *flow) invoke(functions values, args []values) values {
	returned := values{}
	for function := range functions {
		for index := range min(len(args), len(function.params)) {
			f.add(function.params[index], args[index])
		}
		for value := range f.orUnknown(function.results) {
			returned[value] = true
		}
	}
	return f.orUnknown(returned)
}

func (f *flow) reject(node ast.PositionHolder, message string) {
	if f.fault == nil {
		f.fault = &SyntaxError{f.script.lineOf(node), message}
	}
}
