package lua

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/base/spell"
)

// moduleImport is a call of require with a constant name.
type moduleImport struct {
	Use
	function *object
}

// undefined returns the name of the global that expr reads, if that is certain to be nil.
func (in *inspector) undefined(expr ast.Expr) string {
	if name := in.flow.unset[expr]; len(in.flow.escapes) == 0 && !in.tested[name] {
		return name
	}
	return ""
}

func (in *inspector) checkOperands() {
	envoyFields := map[ast.Expr]fieldRead{}
	for _, read := range in.flow.fields {
		if _, isMethod := methods[read.table.class()][read.name]; isMethod {
			envoyFields[read.expr] = read
		}
	}
	// One finding for each name and function, since one definition mends all its uses.
	type key struct {
		name     string
		function *object
	}
	seen := map[key]bool{}
	for _, o := range in.flow.operands {
		if name := in.undefined(o.expr); name != "" && !seen[key{name, o.function}] && in.live[o.function] {
			seen[key{name, o.function}] = true
			in.report(Undefined, in.lineOf(o.expr), o.function, in.definitionAdvice(name), "the script %s %s, which nothing defines", o.use, name)
		}
		if read, ok := envoyFields[o.expr]; ok && o.use == indexes {
			in.report(Undefined, in.lineOf(read.expr.Key), o.function, "write :"+read.name+"()", "%s is a method, and the script indexes it without calling it", read.name)
		}
	}
}

// maxAdvised keeps the search for a near name in proportion to the script.
const maxAdvised = 20

func (in *inspector) definitionAdvice(name string) string {
	const define = "define it in this script"
	if len(in.found) >= maxAdvised {
		return define
	}
	var known []string
	for i, t := range in.tokens {
		before := in.textAt(i - 1)
		declares := before == "local" || before == "function" || before == "(" && (in.textAt(i-2) == requestHook || in.textAt(i-2) == responseHook)
		if t.kind != word || !declares {
			continue
		}
		if t.text == name && in.textAt(i+1) != "." {
			return "the local or parameter of that name is out of scope here, so declare it above this line or use this function's own"
		}
		known = append(known, t.text)
	}
	return define + spell.Hint(name, append(known, standardGlobals...))
}

// checkLibraryCalls finds the likes of string.split() and path:startswith().
func (in *inspector) checkLibraryCalls() {
	if _, writes := in.LibraryWrite(); writes || len(in.flow.escapes) > 0 || in.hasWord("getmetatable") {
		return
	}
	declared := map[string]bool{}
	for name := range libraries {
		declared[name] = in.rebinds(name)
	}
	for _, c := range in.flow.otherCalls {
		library := ""
		if field, _, ok := namedField(c.expr.Func); ok {
			if global, ok := field.Object.(*ast.IdentExpr); ok && !declared[global.Value] {
				library = global.Value
			}
		} else if c.receiver.valueType() == stringType && !in.typeIsTested(c.expr.Receiver) {
			library = "string"
		}
		// require("table.new") and require("table.clear") add to the library.
		added := slices.ContainsFunc(in.flow.imports, func(i moduleImport) bool { return i.Name == library+"."+c.method })
		if known := libraries[library]; known != nil && !slices.Contains(known, c.method) && !in.tested[c.method] && !added {
			in.report(Undefined, c.line, c.caller, cmp.Or(strings.TrimPrefix(spell.Hint(c.method, known), "; "), "write it as a function of this script"), "Lua's %s library has no %s()", library, c.method)
		}
	}
}

// typeIsTested reports whether the script calls type() on a variable of this name.
func (in *inspector) typeIsTested(expr ast.Expr) bool {
	variable, ok := expr.(*ast.IdentExpr)
	return ok && in.tested["type("+variable.Value]
}

func (s *Script) hasWord(text string) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return t.kind == word && t.text == text })
}

// checkImports trusts a script that says where its modules are, or that is ready for one to be missing.
func (in *inspector) checkImports() {
	if len(in.flow.imports) == 0 || in.hasWord("package") {
		return
	}
	for _, i := range in.flow.imports {
		if !slices.Contains(standardModules, i.Name) && !i.function.guarded() {
			in.report(ModuleMissing, i.Line, i.function, "copy its code into the script, or mount it into the proxy and add its directory to package.path",
				"Istio's proxy image has no Lua module %q", i.Name)
		}
	}
}
