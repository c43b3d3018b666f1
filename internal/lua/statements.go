package lua

import (
	"fmt"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// scope is what a statement can see. Declaring a variable makes a new one.
type scope struct {
	outer    *scope
	name     string
	variable values
	function *object
	labels   []string
	variadic bool
	inLoop   bool
	guarded  bool
}

func (s *scope) nested() *scope {
	inner := *s
	inner.outer, inner.name, inner.variable = s, "", nil
	return &inner
}

func (s *scope) loop() *scope {
	inner := s.nested()
	inner.inLoop = true
	return inner
}

// local returns nil for a global.
func (s *scope) local(name string) values {
	for ; s != nil; s = s.outer {
		if s.name == name {
			return s.variable
		}
	}
	return nil
}

func (f *flow) declare(in *scope, node ast.PositionHolder, names []string, initial []values) *scope {
	for index, name := range names {
		key := declaration{node, index}
		if f.locals[key] == nil {
			f.locals[key] = values{}
		}
		in = in.nested()
		in.name, in.variable = name, f.locals[key]
		if index < len(initial) {
			f.add(in.variable, initial[index])
		}
	}
	return in
}

// block returns the scope at the block's end, which the condition of a repeat loop sees.
func (f *flow) block(statements []ast.Stmt, in *scope) *scope {
	in = in.nested()
	for _, statement := range statements {
		if label, ok := statement.(*ast.LabelStmt); ok {
			in.labels = append(slices.Clip(in.labels), label.Name)
		}
	}
	for _, statement := range statements {
		if local, ok := statement.(*ast.LocalAssignStmt); ok {
			in = f.localAssignment(local, in)
		} else {
			f.statement(statement, in)
		}
	}
	return in
}

func (f *flow) statement(statement ast.Stmt, in *scope) {
	switch s := statement.(type) {
	case *ast.AssignStmt:
		for index, value := range f.spread(s.Rhs, len(s.Lhs), in) {
			f.assign(s.Lhs[index], value, in)
		}
	case *ast.FuncCallStmt:
		f.eval(s.Expr, in)
	case *ast.FuncDefStmt:
		f.definition(s, in)
	case *ast.ReturnStmt:
		f.add(in.function.results, f.spread(s.Exprs, 1, in)[0])
	case *ast.DoBlockStmt:
		f.block(s.Stmts, in)
	case *ast.IfStmt:
		f.eval(s.Condition, in)
		f.block(s.Then, in)
		f.block(s.Else, in)
	default:
		f.loopOrJump(statement, in)
	}
}

func (f *flow) loopOrJump(statement ast.Stmt, in *scope) {
	switch s := statement.(type) {
	case *ast.WhileStmt:
		f.eval(s.Condition, in)
		f.block(s.Stmts, in.loop())
	case *ast.RepeatStmt:
		f.eval(s.Condition, f.block(s.Stmts, in.loop()))
	case *ast.NumberForStmt:
		f.evalAll([]ast.Expr{s.Init, s.Limit, s.Step}, in)
		f.block(s.Stmts, f.declare(in.loop(), s, []string{s.Name}, []values{f.anything()}))
	case *ast.GenericForStmt:
		f.block(s.Stmts, f.declare(in.loop(), s, s.Names, f.items(s, in)))
	case *ast.BreakStmt:
		if !in.inLoop {
			f.reject(s, `"break" outside a loop`)
		}
	case *ast.GotoStmt:
		if !slices.Contains(in.labels, s.Label) {
			f.reject(s, fmt.Sprintf("no visible label %q for goto", s.Label))
		}
	}
}

// items is what the variables of a for-in loop take.
func (f *flow) items(loop *ast.GenericForStmt, in *scope) []values {
	before := len(f.calls)
	f.evalAll(loop.Exprs, in)
	for _, c := range f.calls[before:] {
		if c.expr == loop.Exprs[0] && c.class == handle && c.method == "bodyChunks" {
			return []values{f.instance(buffer)}
		}
	}
	if !f.settled {
		return nil
	}
	return slices.Repeat([]values{f.anything()}, len(loop.Names))
}

func (f *flow) localAssignment(s *ast.LocalAssignStmt, in *scope) *scope {
	if f.script.tokens[firstToken(s)+1].text == "function" {
		// A local function sees its own name.
		in = f.declare(in, s, s.Names, nil)
	}
	return f.declare(in, s, s.Names, f.spread(s.Exprs, len(s.Names), in))
}

// spread evaluates a list of expressions into count values.
func (f *flow) spread(exprs []ast.Expr, count int, in *scope) []values {
	list := f.evalAll(exprs, in)
	var filler values
	if len(exprs) > 0 {
		filler = f.anything()
	}
	for len(list) < count {
		list = append(list, filler)
	}
	return list[:count]
}

func (f *flow) assign(target ast.Expr, value values, in *scope) {
	switch t := target.(type) {
	case *ast.IdentExpr:
		variable := in.local(t.Value)
		if variable == nil {
			variable = f.globals.field(t.Value)
		}
		f.add(variable, value)
	case *ast.AttrGetExpr:
		tables := f.eval(t.Object, in)
		if name, ok := f.key(t.Key, in); ok {
			f.store(tables, name, value)
		}
	}
}

func (f *flow) definition(s *ast.FuncDefStmt, in *scope) {
	if s.Name.Func != nil {
		f.assign(s.Name.Func, f.function(s.Func, s.Func.ParList.Names, in), in)
		return
	}
	method := f.function(s.Func, append([]string{"self"}, s.Func.ParList.Names...), in)
	f.store(f.eval(s.Name.Receiver, in), f.script.tokens[methodToken(s.Name.Method)].text, method)
}

func (f *flow) function(expr *ast.FunctionExpr, params []string, in *scope) values {
	function := f.madeAt(expr)
	body := &scope{outer: in, function: function, variadic: expr.ParList.HasVargs, guarded: in.guarded || f.protected[function]}
	body = f.declare(body, expr, params, nil)
	for index := len(function.params); index < len(params); index++ {
		function.params, f.changed = append(function.params, f.locals[declaration{expr, index}]), true
	}
	f.block(expr.Stmts, body)
	return values{function: true}
}
