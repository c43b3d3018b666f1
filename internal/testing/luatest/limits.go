package luatest

import (
	"strconv"
	"strings"
)

// LimitSample is a script that grows with a count, and the largest count for which LuaJIT loads it.
type LimitSample struct {
	Name string
	// Limit is part of meshpatch's message for the next count.
	Limit string
	Most  int
	// The script is Before, then Each for every count with "#" standing for its number, then Middle,
	// then Closing for every count, then After.
	Before, Each, Middle, Closing, After string
}

// Script returns the sample's script for a count.
func (s LimitSample) Script(count int) string {
	var text strings.Builder
	text.WriteString(s.Before)
	for i := range count {
		text.WriteString(strings.ReplaceAll(s.Each, "#", strconv.Itoa(i)))
	}
	return text.String() + s.Middle + strings.Repeat(s.Closing, count) + s.After
}

const (
	levels   = "199 syntax levels"
	locals   = "200 local variables"
	upvalues = "60 upvalues"
)

var manyLocals = LimitSample{Each: "local a# "}.Script(100)

// LimitSamples reach each limit of LuaJIT's that meshpatch counts. One test holds our parser to them, and another holds them to the real LuaJIT.
var LimitSamples = []LimitSample{
	{"blocks", levels, 198, "", "do ", "", "end ", ""},
	{"tables", levels, 198, "x = ", "{", "", "}", ""},
	{"brackets", levels, 197, "x = ", "(", "1", ")", ""},
	{"functions", levels, 99, "", "return function() ", "", "end ", ""},
	{"concatenation", levels, 196, "function f(h) local x = ", "'a' .. ", "'a'", "", " end"},
	{"powers", levels, 197, "x = ", "2 ^ ", "1", "", ""},
	{"negations", levels, 197, "x = ", "not ", "y", "", ""},
	{"else if", levels, 198, "", "if x then else ", "", "end ", ""},
	{"labels", levels, 199, "", "::l#:: ", "", "", ""},
	{"assigned names", "variables in one assignment", 197, "do ", "a#, ", "b = 1", "", " end"},
	{"locals", locals, 200, "", "local a# ", "", "", ""},
	{"local functions", locals, 200, "", "local function a#() end ", "", "", ""},
	{"parameters", locals, 199, "function t:f(", "a#, ", "...) end", "", ""},
	{"numeric loops", locals, 50, "", "for i = 1, 2 do ", "", "end ", ""},
	{"generic loops", locals, 40, "", "for k, v in pairs(t) do ", "", "end ", ""},
	{"upvalues", upvalues, 60, manyLocals + "function f() ", "g(function() return a# end) ", "end", "", ""},
}
