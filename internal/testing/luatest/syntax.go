package luatest

// SyntaxSamples are scripts with the line on which LuaJIT rejects each, or 0. One test holds our parser
// to them, and another holds them to the real LuaJIT.
var SyntaxSamples = []struct {
	Source    string
	FaultLine int
}{
	{"", 0},
	{"-- only a comment", 0},
	{"for i = 1, 2 do goto continue; ::continue:: end", 0},
	{"x = 1ULL + 0x2aLL + 12.5i + 0x1.8p-3 + 0b101 + 1e+3 + .5 + 3.", 0},
	{"x = 'a\\z\n   b\\x41\\u{20AC}\\065\\\nc'", 0},
	{"x = [==[ ]] \\q ]==] --[=[\n]=] --[= not long", 0},
	{"local größe = 1; größe = größe .. 'é'", 0},
	{"#!/usr/bin/env luajit\nreturn ...", 0},
	{"\xef\xbb\xbfx = 1", 0},
	{"x = ('a'):rep(2):upper() f{1} f'a' f()()", 0},
	{"function a.b:c(...) return ..., #self end", 0},
	{"x = 1\nif x != 1 then end", 2},
	{"x = 1\r\n\r\nx += 1", 3},
	{"x = [[\n\n]]\nif x then else else end", 4},
	{"x = 1\ny = 'a\\.b'", 2},
	{"x = '\\256'", 1},
	{"x = '\\xZZ'", 1},
	{"x = 1\ny = 'abc\nz = 2", 2},
	{"x = 1.5ULL", 1},
	{"x = 1..2", 1},
	{"x = 7 // 2", 1},
	{"x = 1 & 2", 1},
	{"x:end()", 1},
	{"x = [[ never closed", 1},
	{"function f()\n  if x then\nend", 3},
	{"function f()\nend\nend", 3},
	{"return 1\nx = 2", 2},
	{"x = 1\nbreak", 2},
	{"while x do\nf(function() break end) end", 2},
	{"function f()\nreturn ... end", 2},
	{"do ::a:: end\ngoto a", 2},
}
