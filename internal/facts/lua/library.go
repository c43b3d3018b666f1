package lua

import (
	"slices"
	"strings"
)

// The names that a script finds in Envoy's LuaJIT 2.1, as Envoy 1.39 lists them. The end-to-end tests hold the lists to Envoy.
var (
	standardGlobals = strings.Fields(resolutionTable + ` _G _VERSION assert bit collectgarbage coroutine debug dofile error gcinfo getfenv
		getmetatable io ipairs jit load loadfile loadstring math module newproxy next os package pairs pcall print rawequal rawget
		rawlen rawset require select setfenv setmetatable string table tonumber tostring type unpack xpcall`)

	standardModules = append(strings.Fields("_G debug package jit.opt jit.profile jit.util"), builtInModules...)

	libraries = map[string][]string{
		"string":    strings.Fields("byte char dump find format gmatch gsub len lower match rep reverse sub upper"),
		"table":     strings.Fields("concat foreach foreachi getn insert maxn move pack remove sort unpack"),
		"math":      strings.Fields("abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min modf pi pow rad random randomseed sin sinh sqrt tan tanh"),
		"os":        strings.Fields("clock date difftime execute exit getenv remove rename setlocale time tmpname"),
		"io":        strings.Fields("close flush input lines open output popen read stderr stdin stdout tmpfile type write"),
		"bit":       strings.Fields("arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex"),
		"coroutine": strings.Fields("create isyieldable resume running status wrap yield"),
	}
)

// stringResults lists the methods that return a string, or else nil. The class "" is that of strings.
var stringResults = map[class][]string{
	"":         {"format", "gsub", "lower", "rep", "reverse", "sub", "upper"},
	handle:     {"base64Escape", "timestampString"},
	headers:    {"get", "getAtIndex"},
	buffer:     {"getBytes"},
	streamInfo: {"protocol", "routeName", "requestedServerName", "downstreamLocalAddress", "downstreamRemoteAddress", "downstreamDirectRemoteAddress"},
}

func returnsString(receiver *object, method string) bool {
	return (receiver.class != "" || receiver.primitive == stringType) && slices.Contains(stringResults[receiver.class], method)
}
