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
	levels       = "199 syntax levels"
	locals       = "200 local variables"
	slots        = "249 slots"
	upvalues     = "60 upvalues"
	instructions = "32767 instructions"
)

var manyLocals = LimitSample{Each: "local a# "}.Script(100)

// LimitSamples reach each limit of LuaJIT's compiler. One test holds our parser to them, and another holds them to the real LuaJIT.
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
	{"declarations", "65476 declarations", 65476, "", "do local a end ", "", "", ""},
	{"upvalues", upvalues, 60, manyLocals + "function f() ", "g(function() return a# end) ", "end", "", ""},
	{"arguments", slots, 246, "f(", "#, ", "x)", "", ""},
	{"method arguments", slots, 242, "local o o:f(", "#, ", "g(x))", "", ""},
	{"nested calls", slots, 82, "", "f(1, ", "x.y[z]", ")", ""},
	{"results", slots, 247, "return ", "a, ", "a < b + 1", "", ""},
	{"table in arguments", slots, 244, "f(", "1, ", "{[k] = v, a = {b}, g()})", "", ""},
	{"concatenation after locals", slots, 98, strings.Repeat("local a ", 150) + "x = ", "a .. ", "a", "", ""},
	{"strings", "65536 different strings", 65535, "", "x = 's#' ", "", "", ""},
	{"templates and functions", "65536 different strings", 32767, "", "x = {1} x = function() end ", "", "", ""},
	{"numbers", "65536 different numbers", 65536, "", "x = #.5 ", "", "", ""},
	{"elseif arms", instructions, 2978, "local p, h if p then ", "elseif p == '/#' then h:headers():add('a', 'b') ", "end", "", ""},
	{"if", instructions, 16383, "if x then ", "x = 1 ", "end", "", ""},
	{"while", instructions, 32764, "local a while a do ", "a = 1 ", "end", "", ""},
	{"repeat", instructions, 32765, "local a repeat ", "a = 1 ", "until a", "", ""},
	{"numeric for", instructions, 32766, "for a = 1, 2 do ", "a = 1 ", "end", "", ""},
	{"generic for", instructions, 32766, "for a in f do ", "a = 1 ", "end", "", ""},
	{"goto", instructions, 32767, "local a goto e ", "a = 1 ", "::e:: a = 2", "", ""},
	{"or", instructions, 10922, "if ", "x == 'a#' or ", "y then end", "", ""},
	{"early return", instructions, 32765, "local a if a then return end ", "a = 1 ", "a = function() end", "", ""},
	{"mixed statements", instructions, 746, "local t, u if t then ",
		"do local a, b = t.x# or -1, not u and f(t, ...) t[a], a = a .. b .. 'c', {k = b, a > 2} u = function() return a end end " +
			"for i = 1, 9 do if i % 2 ~= 0 and not t then break end end ", "end", "", ""},
}
