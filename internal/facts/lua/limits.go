package lua

import (
	"fmt"
	"slices"
)

// The limits of LuaJIT's compiler that a script written by hand or wrapped by a rewrite can reach,
// from src/lj_def.h and src/lj_parse.c of https://github.com/LuaJIT/LuaJIT/tree/v2.1.
const (
	maxLevels   = 199
	maxLocals   = 200
	maxUpvalues = 60
)

// maxTokens is meshpatch's own limit. A script that reaches it is about as large as Kubernetes lets a resource be.
const maxTokens = 1_000_000

// compiler follows LuaJIT's grammar, and counts syntax levels, locals and upvalues as it does.
// It reads tokens and not a syntax tree, so that it can refuse a deep script before anything else recurses into it.
type compiler struct {
	tokens []token
	next   int
	level  int
	// functions are those that are still open, the outermost first.
	functions []*openFunction
	fault     *SyntaxError
}

type openFunction struct {
	// locals are those in scope. Two of one name differ by their address.
	locals   []*string
	upvalues map[*string]bool
}

// compile returns the first limit that the script passes, or else its first fault of grammar, or nil.
func compile(tokens []token) *SyntaxError {
	c := &compiler{tokens: tokens}
	c.openFunction()
	c.statements()
	if c.next < len(tokens) {
		c.unexpected()
	}
	return c.fault
}

func (c *compiler) openFunction() {
	c.functions = append(c.functions, &openFunction{upvalues: map[*string]bool{}})
}

func (c *compiler) function() *openFunction { return c.functions[len(c.functions)-1] }

func (c *compiler) limitLocals(added int) {
	c.limit(len(c.function().locals)+added, maxLocals, "local variables at a time in one function")
}

func (c *compiler) declare(names ...string) {
	c.limitLocals(len(names))
	for _, name := range names {
		c.function().locals = append(c.function().locals, &name)
	}
}

// use counts a local of an outer function as an upvalue of each function between there and here.
func (c *compiler) use(name string) {
	for depth, owner := range slices.Backward(c.functions) {
		for _, local := range slices.Backward(owner.locals) {
			if *local != name {
				continue
			}
			for _, user := range c.functions[depth+1:] {
				user.upvalues[local] = true
				c.limit(len(user.upvalues), maxUpvalues, "upvalues (locals of the functions around it) in one function")
			}
			return
		}
	}
}

// fail keeps the first fault, and skips to the end so that every loop and recursion stops.
func (c *compiler) fail(message string, limit bool) {
	if c.fault == nil {
		c.fault = &SyntaxError{Line: c.tokens[min(c.next, len(c.tokens)-1)].line, Message: message, Limit: limit}
	}
	c.next = len(c.tokens)
}

func (c *compiler) unexpected() { c.fail("this is not valid Lua", false) }

func (c *compiler) limit(count, most int, what string) {
	if count > most {
		c.fail(fmt.Sprintf("LuaJIT cannot load this script: it allows at most %d %s", most, what), true)
	}
}

func (c *compiler) enterLevel() {
	c.level++
	c.limit(c.level, maxLevels, `syntax levels, and each nested block, bracket or ".." takes one`)
}

func (c *compiler) ahead(distance int) token {
	if c.next+distance >= len(c.tokens) {
		return token{kind: symbol}
	}
	return c.tokens[c.next+distance]
}

// peek returns "" at the end of the script.
func (c *compiler) peek() string { return c.ahead(0).text }

func (c *compiler) take() token {
	taken := c.ahead(0)
	c.next = min(c.next+1, len(c.tokens))
	return taken
}

func (c *compiler) accept(text string) bool {
	if c.peek() != text {
		return false
	}
	c.next++
	return true
}

func (c *compiler) expect(text string) {
	if !c.accept(text) {
		c.unexpected()
	}
}

func (c *compiler) atName() bool { return c.ahead(0).kind == word && !isKeyword(c.peek()) }

func (c *compiler) name() string {
	if !c.atName() {
		c.unexpected()
	}
	return c.take().text
}
