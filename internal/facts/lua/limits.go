package lua

import "fmt"

// The limits of LuaJIT's compiler, from src/lj_def.h and src/lj_parse.c of https://github.com/LuaJIT/LuaJIT/tree/v2.1.
// All but maxLevels hold for each function.
const (
	maxLevels       = 199
	maxLocals       = 200
	maxUpvalues     = 60
	maxSlots        = 249
	maxConstants    = 65536
	maxDeclarations = 65476
	maxJump         = 32767
	// maxInlineConstant is the last constant that an instruction can name without loading it into a slot.
	maxInlineConstant = 255
)

// maxTokens is meshpatch's own limit. A script that reaches it is about as large as Kubernetes lets a resource be.
const maxTokens = 1_000_000

// compiler counts what LuaJIT's compiler would use for a script: syntax levels, variables, slots, constants and
// instructions. It follows LuaJIT's register allocation, since the counts depend on it, but produces no code.
// It reads tokens and not a syntax tree, so that it can refuse a deep script before anything else recurses into it.
type compiler struct {
	tokens []token
	next   int
	level  int
	// declarations counts the variables, labels and gotos of the functions that are still open.
	declarations int
	*prototype
	fault *SyntaxError
}

// compile returns the first limit that the script passes, or else its first fault of grammar, or nil.
func compile(tokens []token) *SyntaxError {
	c := &compiler{tokens: tokens}
	c.openFunction()
	c.statements()
	if c.next < len(tokens) {
		c.unexpected()
	}
	c.closeFunction()
	return c.fault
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
