package lua

import "slices"

// binding says how tightly each binary operator holds its left and its right operand.
var binding = map[string]struct{ left, right int }{
	"or": {1, 1}, "and": {2, 2}, "==": {3, 3}, "~=": {3, 3}, "<": {3, 3}, "<=": {3, 3}, ">": {3, 3}, ">=": {3, 3},
	"..": {5, 4}, "+": {6, 6}, "-": {6, 6}, "*": {7, 7}, "/": {7, 7}, "%": {7, 7}, "^": {10, 9},
}

const unaryBinding = 8

// loopState names the three hidden locals of a for loop.
var loopState = []string{"", "", ""}

func (c *compiler) atBlockEnd() bool {
	return slices.Contains([]string{"", "end", "else", "elseif", "until"}, c.peek())
}

func (c *compiler) statements() {
	c.enterLevel()
	for !c.atBlockEnd() {
		c.statement()
	}
	c.level--
}

// scope forgets the locals that read declares.
func (c *compiler) scope(read func()) {
	function := c.function()
	outer := len(function.locals)
	read()
	function.locals = function.locals[:outer]
}

// block reads statements and the "end" after them.
func (c *compiler) block() {
	c.scope(c.statements)
	c.expect("end")
}

func (c *compiler) statement() {
	switch {
	case c.accept(";"), c.accept("break"):
	case c.accept("if"):
		c.ifStatement()
	case c.accept("do"):
		c.block()
	case c.accept("while"):
		c.expression()
		c.expect("do")
		c.block()
	case c.accept("repeat"):
		c.scope(c.repeatLoop)
	case c.accept("for"):
		c.scope(c.forLoop)
	case c.accept("function"):
		c.functionStatement()
	case c.accept("local"):
		c.localStatement()
	case c.accept("return"):
		if !c.atBlockEnd() && c.peek() != ";" {
			c.expressions()
		}
	case c.accept("goto"):
		c.name()
	case c.accept("::"):
		c.label()
	default:
		if isCall := c.suffixedExpression(); !isCall {
			c.assignment()
		}
	}
}

func (c *compiler) ifStatement() {
	for more := true; more; more = c.accept("elseif") {
		c.expression()
		c.expect("then")
		c.scope(c.statements)
	}
	if c.accept("else") {
		c.scope(c.statements)
	}
	c.expect("end")
}

func (c *compiler) repeatLoop() {
	c.statements()
	c.expect("until")
	c.expression()
}

func (c *compiler) forLoop() {
	names := c.names()
	if !c.accept("=") {
		c.expect("in")
	}
	c.expressions()
	c.declare(loopState...)
	c.expect("do")
	c.declare(names...)
	c.block()
}

func (c *compiler) label() {
	c.name()
	c.expect("::")
	if c.accept("::") {
		c.enterLevel()
		c.label()
		c.level--
	}
}

func (c *compiler) names() []string {
	names := []string{c.name()}
	for c.accept(",") {
		names = append(names, c.name())
	}
	return names
}

func (c *compiler) functionStatement() {
	c.use(c.name())
	for c.accept(".") {
		c.name()
	}
	if c.accept(":") {
		c.name()
		c.functionBody("self")
		return
	}
	c.functionBody()
}

func (c *compiler) functionBody(parameters ...string) {
	c.openFunction()
	c.expect("(")
	for more := c.peek() != ")"; more && !c.accept("..."); more = c.accept(",") {
		parameters = append(parameters, c.name())
	}
	c.declare(parameters...)
	c.expect(")")
	c.block()
	c.functions = c.functions[:len(c.functions)-1]
}

func (c *compiler) localStatement() {
	if c.accept("function") {
		c.declare(c.name())
		c.functionBody()
		return
	}
	names := c.names()
	c.limitLocals(len(names))
	if c.accept("=") {
		c.expressions()
	}
	c.declare(names...)
}

// assignment reads what follows the first variable.
func (c *compiler) assignment() {
	for count := 2; c.accept(","); count++ {
		c.suffixedExpression()
		c.limit(count, maxLevels+1-c.level, "variables in one assignment at this depth")
	}
	c.expect("=")
	c.expressions()
}

func (c *compiler) expressions() {
	for more := true; more; more = c.accept(",") {
		c.expression()
	}
}

func (c *compiler) expression() { c.subexpression(0) }

func (c *compiler) subexpression(outer int) {
	c.enterLevel()
	if c.accept("not") || c.accept("-") || c.accept("#") {
		c.subexpression(unaryBinding)
	} else {
		c.simpleExpression()
	}
	for binding[c.peek()].left > outer {
		c.subexpression(binding[c.take().text].right)
	}
	c.level--
}

func (c *compiler) simpleExpression() {
	switch kind := c.ahead(0).kind; {
	case kind == number || kind == literal:
		c.take()
	case c.accept("nil"), c.accept("false"), c.accept("true"), c.accept("..."):
	case c.accept("{"):
		c.tableFields()
	case c.accept("function"):
		c.functionBody()
	default:
		c.suffixedExpression()
	}
}

func (c *compiler) suffixedExpression() (isCall bool) {
	if c.accept("(") {
		c.expression()
		c.expect(")")
	} else {
		c.use(c.name())
	}
	for {
		switch {
		case c.accept("."):
			c.name()
			isCall = false
		case c.accept("["):
			c.expression()
			c.expect("]")
			isCall = false
		case c.accept(":"):
			c.name()
			c.arguments()
			isCall = true
		case c.peek() == "(" || c.peek() == "{" || c.ahead(0).kind == literal:
			c.arguments()
			isCall = true
		default:
			return isCall
		}
	}
}

func (c *compiler) arguments() {
	if c.peek() == "{" || c.ahead(0).kind == literal {
		c.simpleExpression()
		return
	}
	c.expect("(")
	if !c.accept(")") {
		c.expressions()
		c.expect(")")
	}
}

func (c *compiler) tableFields() {
	for c.peek() != "}" {
		switch {
		case c.accept("["):
			c.expression()
			c.expect("]")
			c.expect("=")
		case c.atName() && c.ahead(1).text == "=":
			c.name()
			c.expect("=")
		}
		c.expression()
		if !c.accept(",") && !c.accept(";") {
			break
		}
	}
	c.expect("}")
}
