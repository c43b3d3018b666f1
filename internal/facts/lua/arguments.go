package lua

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yuin/gopher-lua/ast"
)

// valueType is a type of Lua's, as a message names it.
type valueType string

const (
	nilType      valueType = "nil"
	stringType   valueType = "a string"
	numberType   valueType = "a number"
	booleanType  valueType = "a boolean"
	tableType    valueType = "a table"
	functionType valueType = "a function"
	envoyType    valueType = "one of Envoy's objects"
)

// parameter is what Envoy demands of one argument. Lua turns a number into a string, and a numeral into a number.
type parameter struct {
	name     string
	takes    valueType
	optional bool
	// orTable means that a table will do too.
	orTable bool
}

func text(name string) parameter    { return parameter{name: name, takes: stringType} }
func integer(name string) parameter { return parameter{name: name, takes: numberType} }

var (
	headerTable  = parameter{name: "headers", takes: tableType}
	optionalBody = parameter{name: "body", takes: stringType, optional: true}
)

// signatures holds the checks that Envoy's methods make on every version that has them. Its source is that of the tables in api.go.
var signatures = map[class]map[string][]parameter{
	handle: {
		"httpCall":                {text("cluster"), headerTable, optionalBody, {name: "timeout_ms", takes: numberType, orTable: true}},
		"respond":                 {headerTable, optionalBody},
		"body":                    {{name: "always_wrap_body", takes: booleanType, optional: true}},
		"base64Escape":            {text("input")},
		"importPublicKey":         {text("key"), integer("length")},
		"setUpstreamOverrideHost": {text("host"), {name: "strict", takes: booleanType, optional: true}},
	},
	headers: {
		"add": {text("name"), text("value")}, "replace": {text("name"), text("value")}, "get": {text("name")}, "remove": {text("name")},
		"getAtIndex": {text("name"), integer("index")}, "getNumValues": {text("name")}, "setHttp1ReasonPhrase": {text("phrase")},
	},
	buffer:             {"getBytes": {integer("index"), integer("length")}, "setBytes": {text("bytes")}},
	metadata:           {"get": {text("key")}},
	dynamicMetadata:    {"get": {text("filter")}, "set": {text("filter"), text("key")}},
	connectionMetadata: {"get": {text("filter")}},
	filterState:        {"get": {text("name")}},
}

func signature(of class, method string) []parameter {
	if isLogMethod(method) {
		return []parameter{text("message")}
	}
	return signatures[of][method]
}

func (in *inspector) checkArguments(c call) {
	if _, exists := methods[c.receiver.class()][c.method]; !exists {
		return
	}
	params := signature(c.receiver.class(), c.method)
	if in.lacksObject(c, params) {
		in.report(BadArgument, c.line, c.caller, "write a colon in place of the dot", "%s() is called with a dot, without its object", c.method)
		return
	}
	exprs, expands := c.arguments()
	for i, param := range params {
		var cause string
		if i < len(exprs) {
			cause = in.mismatch(param, exprs[i], c.args[i+1])
		} else if !param.optional && !expands {
			cause = "is missing"
		}
		if cause != "" {
			in.report(BadArgument, c.line, c.caller, "write "+usage(c.method, params), "argument %d of %s(), %s, %s", i+1, c.method, param.name, cause)
			return
		}
	}
	switch {
	case c.receiver.class() != handle:
	case c.method == "respond" && len(exprs) > 0:
		in.checkHeaderTable(c, exprs[0], c.args[1], ":status")
	case c.method == "httpCall" && len(exprs) > 1:
		before := len(in.found)
		in.checkHeaderTable(c, exprs[1], c.args[2], ":method", ":path", ":authority")
		for i := before; i < len(in.found); i++ {
			in.found[i].Asynchronous = isAsynchronous(exprs[len(exprs)-1])
		}
		in.checkCallTiming(c, exprs)
	}
}

func usage(method string, params []parameter) string {
	var names []string
	for _, param := range params {
		switch {
		case param == headerTable && method == "respond":
			names = append(names, `{[":status"] = "403"}`)
		case param == headerTable:
			names = append(names, `{[":method"] = "GET", [":path"] = "/", [":authority"] = HOST}`)
		default:
			names = append(names, strings.ToUpper(param.name))
		}
	}
	if method == "set" {
		names = append(names, "VALUE")
	}
	return method + "(" + strings.Join(names, ", ") + ")"
}

// lacksObject recognises handle.logInfo("a").
func (in *inspector) lacksObject(c call, params []parameter) bool {
	if c.expr.Receiver != nil {
		return false
	}
	if len(c.args) == 0 {
		return true
	}
	if first := c.args[0].valueType(); first != "" {
		return first != envoyType
	}
	exprs, expands := c.arguments()
	return !expands && len(exprs) < len(params) && !params[len(exprs)].optional
}

// typeOf returns "" unless the type is certain. A script that looks at a variable before it passes it on is trusted.
func (in *inspector) typeOf(expr ast.Expr, v *values) valueType {
	switch e := expr.(type) {
	case *ast.NilExpr:
		return nilType
	case *ast.FalseExpr, *ast.RelationalOpExpr, *ast.UnaryNotOpExpr:
		return booleanType
	case *ast.IdentExpr:
		if in.sureType(e) == nilType {
			return nilType
		}
		if in.tested[e.Value] {
			return ""
		}
		if in.undefined(e) != "" {
			return nilType
		}
	}
	return v.valueType()
}

// mismatch completes a sentence about an argument that Envoy refuses, or is "".
func (in *inspector) mismatch(param parameter, expr ast.Expr, v *values) string {
	got := in.typeOf(expr, v)
	switch {
	case got == "" || got == param.takes || got == tableType && param.orTable,
		got == numberType && param.takes == stringType,
		got == nilType && param.optional && param.takes != booleanType:
		return ""
	case got == stringType && param.takes == numberType:
		if spelling, ok := in.spelling(expr); !ok || isNumeral(spelling) {
			return ""
		}
	case in.undefined(expr) != "":
		return fmt.Sprintf("must be %s, and nothing defines %s", param.takes, in.undefined(expr))
	}
	return fmt.Sprintf("must be %s, not %s", param.takes, got)
}

// spelling returns the text of a number, or of a string without escapes.
func (in *inspector) spelling(expr ast.Expr) (string, bool) {
	switch expr.(type) {
	case *ast.StringExpr, *ast.NumberExpr:
		spelling, ok := in.tokens[firstToken(expr)].constant()
		return spelling, ok && !strings.ContainsAny(spelling, `\[`)
	}
	return "", false
}

func isNumeral(spelling string) bool {
	_, floatErr := strconv.ParseFloat(strings.TrimSpace(spelling), 64)
	_, intErr := strconv.ParseInt(strings.TrimSpace(spelling), 0, 64)
	return floatErr == nil || intErr == nil
}

// checkHeaderTable looks at the headers of respond() or httpCall().
func (in *inspector) checkHeaderTable(c call, expr ast.Expr, v *values, required ...string) {
	names, isTable := v.tableFields()
	if !isTable || v.only().open {
		return
	}
	table, inline := expr.(*ast.TableExpr)
	var missing []string
	for _, wanted := range required {
		spellings := []string{wanted}
		if wanted == ":authority" {
			spellings = append(spellings, "host")
		}
		isKey := slices.ContainsFunc(names, func(name string) bool {
			return slices.Contains(spellings, strings.ToLower(name)) || strings.Contains(name, `\`)
		})
		// A table in a variable may be filled where the flow does not reach, but the name would have to stand somewhere.
		if !isKey && (inline || !in.constants[wanted]) {
			missing = append(missing, wanted)
		}
	}
	if missing != nil {
		in.report(BadArgument, c.line, c.caller, "write "+usage(c.method, signature(handle, c.method)), "the headers of %s() lack %s", c.method, strings.Join(missing, " and "))
	} else if inline {
		in.checkHeaderValues(c, table)
	}
}

func (in *inspector) checkHeaderValues(c call, table *ast.TableExpr) {
	for _, field := range table.Fields {
		name, _ := constantString(field.Key)
		spelling, isConstant := in.spelling(field.Value)
		status, err := strconv.ParseFloat(strings.TrimSpace(spelling), 64)
		switch _, isTrue := field.Value.(*ast.TrueExpr); {
		case isTrue || in.typeOf(field.Value, nil) == booleanType:
			in.report(BadArgument, c.line, c.caller, "quote it, or pass it through tostring()", "the header %s of %s() must be a string, not a boolean", name, c.method)
		case c.method == "respond" && name == ":status" && isConstant && (!isNumeral(spelling) || err == nil && (status < 200 || status > 599)):
			in.report(BadArgument, c.line, c.caller, `write the number alone, as in "403"`, "the :status of respond() must be from 200 to 599")
		}
	}
}

// isAsynchronous reads the last argument of httpCall(): the flag, or a table of options.
func isAsynchronous(last ast.Expr) bool {
	if options, ok := last.(*ast.TableExpr); ok {
		for _, field := range options.Fields {
			if name, _ := constantString(field.Key); name == "asynchronous" {
				last = field.Value
			}
		}
	}
	_, isTrue := last.(*ast.TrueExpr)
	return isTrue
}

// checkCallTiming looks at the positional timeout and asynchronous flag of httpCall().
func (in *inspector) checkCallTiming(c call, exprs []ast.Expr) {
	if len(exprs) < optionsArgument || c.args[optionsArgument].valueType() == tableType {
		return
	}
	if minus, ok := exprs[optionsArgument-1].(*ast.UnaryMinusOpExpr); ok {
		if spelling, ok := in.spelling(minus.Expr); ok && !strings.HasPrefix(spelling, "0") {
			in.report(BadArgument, c.line, c.caller, "write 0 for no timeout", "the timeout of httpCall() is negative")
		}
	}
	if len(exprs) > optionsArgument && c.args[optionsArgument].valueType() != "" {
		if cause := in.mismatch(parameter{takes: booleanType}, exprs[optionsArgument], c.args[optionsArgument+1]); cause != "" {
			in.report(BadArgument, c.line, c.caller, "write true or false", "argument 5 of httpCall(), asynchronous, %s", cause)
		}
	}
}
