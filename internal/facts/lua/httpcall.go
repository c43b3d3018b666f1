package lua

import (
	"strings"

	"github.com/yuin/gopher-lua/ast"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// optionsArgument is where, counting the handle as 0, httpCall takes its timeout or a table of options.
const optionsArgument = 4

// implied holds the options that the positional form lacks, each with the value that it behaves as.
var implied = map[string]string{"return_duplicate_headers": "false", "send_xff": "true"}

func (p *porter) portHTTPCall(c call) {
	if len(c.args) <= optionsArgument {
		return
	}
	names, isTable := c.args[optionsArgument].tableFields()
	if !isTable {
		return
	}
	// Counted from the end, since the handle is among the expressions only in a call with a dot.
	options := c.expr.Args[len(c.expr.Args)-len(c.args)+optionsArgument]
	table, inline := options.(*ast.TableExpr)
	var lacking []Missing
	for _, name := range names {
		if since := callOptions[name]; since == 0 || since > p.minor {
			lacking = append(lacking, Missing{Line: p.lineOf(options), Name: "the httpCall() option " + name, Method: name, Guarded: c.caller.guarded()})
		}
	}
	if istio.LuaCallOptions.Has(p.minor) && lacking == nil || inline && len(c.args) == optionsArgument+1 && p.makePositional(table) {
		return
	}
	for _, use := range lacking {
		p.require(use, callOptions)
	}
	if lacking == nil {
		p.result.Missing = append(p.result.Missing,
			Missing{Line: p.lineOf(options), Name: "the options table of httpCall()", Since: istio.LuaCallOptions.First(), Guarded: c.caller.guarded()})
	}
}

// makePositional turns a table of options into the timeout and asynchronous arguments that every Envoy takes.
func (p *porter) makePositional(table *ast.TableExpr) bool {
	// A timeout of 0 means none, as does leaving the option out.
	timeout, asynchronous := "0", "false"
	for _, field := range table.Fields {
		name, _ := constantString(field.Key)
		value := p.tokens[firstToken(field.Value)].text
		switch _, variable := field.Value.(*ast.IdentExpr); {
		case value == "(" || !variable && !isConstant(field.Value):
			return false
		case name == "timeout_ms" && variable:
			timeout = value + " or 0"
		case name == "timeout_ms":
			timeout = value
		case name == "asynchronous" && !variable:
			asynchronous = value
		case value != implied[name]:
			return false
		}
	}
	first := firstToken(table)
	start, end := p.tokens[first].offset, p.tokens[p.closing(first)].end()
	arguments := timeout + ", " + asynchronous
	p.edits = append(p.edits, edit{start, end, arguments + layout(p.source[start:end])})
	p.result.Changes = append(p.result.Changes, Change{p.lineOf(table), "the options table of httpCall()", "the arguments " + arguments})
	return true
}

func isConstant(expr ast.Expr) bool {
	switch expr.(type) {
	case *ast.NumberExpr, *ast.TrueExpr, *ast.FalseExpr:
		return true
	}
	return false
}

// layout is the line breaks of text, and the indentation of its last line.
func layout(text string) string {
	last := text[strings.LastIndexAny(text, "\r\n")+1:]
	indentation := last[:len(last)-len(strings.TrimLeft(last, " \t"))]
	return strings.Join(lineBreak().FindAllString(text, -1), "") + indentation
}
