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
	variable *local
	function *object
	labels   *labels
	variadic bool
	inBranch bool
	// block and loopBody are the first scopes of the innermost block and loop.
	block, loopBody *scope
}

// always reports whether a statement here runs whenever its function does.
func (s *scope) always() bool { return s.loopBody == nil && !s.inBranch && !s.function.hasReturn }

// read notes that the function can get at the values, and so may call those that are functions.
func (s *scope) read(v *values) *values {
	s.function.reads = append(s.function.reads, v)
	return v
}

// labels holds those of one block, and leads to those of the blocks around it in the same function.
type labels struct {
	names map[string]bool
	outer *labels
}

func (l *labels) has(name string) bool { return l != nil && (l.names[name] || l.outer.has(name)) }

func (s *scope) nested() *scope {
	inner := *s
	inner.outer, inner.name, inner.variable = s, "", nil
	return &inner
}

func (s *scope) loop() *scope {
	inner := s.nested()
	inner.loopBody = inner
	return inner
}

// local returns nil for a global.
func (s *scope) local(name string) *local {
	for ; s != nil; s = s.outer {
		if s.name == name {
			return s.variable
		}
	}
	return nil
}

// global returns the name of the global that expr is, or "".
func (s *scope) global(expr ast.Expr) string {
	if name, ok := expr.(*ast.IdentExpr); ok && s.local(name.Value) == nil {
		return name.Value
	}
	return ""
}

func (f *flow) declare(in *scope, names []string, initial []*values) *scope {
	for index, name := range names {
		in = in.nested()
		in.name, in.variable = name, &local{holds: &values{}, function: in.function}
		if index < len(initial) {
			f.copy(in.variable.holds, initial[index])
		}
	}
	return in
}

// block returns the scope at the block's end, which the condition of a repeat loop sees.
func (f *flow) block(statements []ast.Stmt, in *scope) *scope {
	in = in.nested()
	in.block = in
	own := &labels{names: map[string]bool{}, outer: in.labels}
	for _, statement := range statements {
		if label, ok := statement.(*ast.LabelStmt); ok {
			own.names[label.Name], in.labels = true, own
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
		// The targets are read before any is assigned, and the first is assigned last.
		for index, target := range slices.Backward(s.Lhs) {
			in.noteWrite(target, assignedType(s.Rhs, index))
		}
	case *ast.FuncCallStmt:
		f.eval(s.Expr, in)
		e, isCall := s.Expr.(*ast.FuncCallExpr)
		f.runsModule = f.runsModule || isCall && in.global(e.Func) == "require"
		if isCall && in.global(e.Func) == "error" && in.always() {
			f.errorCalls = append(f.errorCalls, call{line: f.script.lineOf(e.Func), caller: in.function})
		}
	case *ast.FuncDefStmt:
		f.definition(s, in)
	case *ast.ReturnStmt:
		f.copy(&in.function.returns, f.spread(s.Exprs, 1, in)[0])
		in.function.hasReturn = true
	case *ast.DoBlockStmt:
		f.block(s.Stmts, in)
	case *ast.IfStmt:
		f.branches(s, in)
	case *ast.WhileStmt:
		in = in.loop()
		f.eval(s.Condition, in)
		f.block(s.Stmts, in)
	case *ast.RepeatStmt:
		f.eval(s.Condition, f.block(s.Stmts, in.loop()))
	case *ast.NumberForStmt:
		f.evalAll([]ast.Expr{s.Init, s.Limit, s.Step}, in)
		f.block(s.Stmts, f.declare(in.loop(), []string{s.Name}, []*values{f.anything()}))
	case *ast.GenericForStmt:
		f.block(s.Stmts, f.declare(in.loop(), s.Names, f.items(s, in)))
	case *ast.BreakStmt:
		if in.loopBody == nil {
			f.reject(s, `"break" outside a loop`)
		}
	case *ast.GotoStmt:
		f.jumps = true
		if !in.labels.has(s.Label) {
			f.reject(s, fmt.Sprintf("no visible label %q for goto", s.Label))
		}
	}
}

// branches loops over the elseif arms, each of which the parser nests in the else block of the one before.
func (f *flow) branches(arm *ast.IfStmt, in *scope) {
	for arm != nil {
		f.eval(arm.Condition, in)
		if !in.inBranch {
			in = in.nested()
			in.inBranch = true
		}
		f.block(arm.Then, in)
		rest := arm.Else
		if arm = nil; len(rest) == 1 {
			arm, _ = rest[0].(*ast.IfStmt)
		}
		if arm == nil {
			f.block(rest, in)
		}
	}
}

// items is what the variables of a for-in loop take.
func (f *flow) items(loop *ast.GenericForStmt, in *scope) []*values {
	f.lose(f.eval(loop.Exprs[0], in))
	items := slices.Repeat([]*values{f.anything()}, len(loop.Names))
	if last := len(f.calls) - 1; last >= 0 && f.calls[last].expr == loop.Exprs[0] && f.calls[last].method == "bodyChunks" {
		items[0] = f.orUnknown(nil)
		f.each(f.calls[last].receiver, func(receiver *object) {
			if receiver.class == handle {
				f.add(items[0], f.instance(buffer, receiver.hook))
			} else {
				f.add(items[0], f.unknown)
			}
		})
	}
	f.lose(f.evalAll(loop.Exprs[1:], in)...)
	return items
}

func (f *flow) localAssignment(s *ast.LocalAssignStmt, in *scope) *scope {
	if f.script.tokens[firstToken(s)+1].text != "function" {
		in = f.declare(in, s.Names, f.spread(s.Exprs, len(s.Names), in))
		for index, name := range s.Names {
			in.local(name).last = write{assignedType(s.Exprs, index), in}
		}
		return in
	}
	// A local function sees its own name.
	in = f.declare(in, s.Names, nil)
	if function, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
		f.copy(in.variable.holds, f.function(function, function.ParList.Names, in))
	}
	return in
}

// spread evaluates a list of expressions into count values.
func (f *flow) spread(exprs []ast.Expr, count int, in *scope) []*values {
	list := f.evalAll(exprs, in)
	var filler *values
	if len(exprs) > 0 {
		filler = f.anything()
	}
	for len(list) < count {
		list = append(list, filler)
	}
	f.lose(list[count:]...)
	return list[:count]
}

func (f *flow) assign(target ast.Expr, value *values, in *scope) {
	switch t := target.(type) {
	case *ast.IdentExpr:
		if local := in.local(t.Value); local != nil {
			f.copy(local.holds, value)
		} else {
			f.storeField(f.globals, t.Value, value)
		}
	case *ast.AttrGetExpr:
		f.noteOperands(t, in)
		f.noteOperand(storesUnder, in, t.Key)
		tables := f.eval(t.Object, in)
		if name, ok := f.key(t.Key, in); ok {
			f.store(tables, name, value)
		} else {
			f.each(tables, func(table *object) { table.open = true })
			f.lose(tables, value)
		}
	}
}

func (f *flow) definition(s *ast.FuncDefStmt, in *scope) {
	if s.Name.Func != nil {
		f.assign(s.Name.Func, f.function(s.Func, s.Func.ParList.Names, in), in)
		in.noteWrite(s.Name.Func, functionType)
		return
	}
	f.noteOperand(indexes, in, s.Name.Receiver)
	method := f.function(s.Func, append([]string{"self"}, s.Func.ParList.Names...), in)
	f.store(f.eval(s.Name.Receiver, in), f.script.tokens[tokenOf(s.Name.Method)].text, method)
}

func (f *flow) function(expr *ast.FunctionExpr, params []string, in *scope) *values {
	function := &object{outer: in.function, line: f.script.lineOf(expr)}
	function.result = f.orUnknown(&function.returns)
	body := &scope{outer: in, function: function, variadic: expr.ParList.HasVargs}
	for _, name := range params {
		body = f.declare(body, []string{name}, nil)
		function.params = append(function.params, body.variable.holds)
	}
	f.block(expr.Stmts, body)
	return &values{objects: []*object{function}}
}
