package lua

import "slices"

// loopState names the three hidden locals of a for loop.
var loopState = []string{"", "", ""}

func (c *compiler) atBlockEnd() bool {
	return slices.Contains([]string{"", "end", "else", "elseif", "until"}, c.peek())
}

func (c *compiler) statements() {
	c.enterLevel()
	for !c.atBlockEnd() {
		c.statement()
		c.freeSlot = len(c.locals)
	}
	c.level--
}

func (c *compiler) nestedBlock() {
	c.openBlock()
	c.statements()
	c.closeBlock()
}

func (c *compiler) statement() {
	switch {
	case c.accept(";"):
	case c.accept("if"):
		c.ifStatement()
	case c.accept("do"):
		c.nestedBlock()
		c.expect("end")
	case c.accept("while"):
		c.loop(c.whileLoop)
	case c.accept("repeat"):
		c.loop(c.repeatLoop)
	case c.accept("for"):
		c.loop(c.forLoop)
	case c.accept("function"):
		c.functionStatement()
	case c.accept("local"):
		c.localStatement()
	case c.accept("return"):
		c.returnStatement()
	case c.accept("break"):
		c.jumpTo("break")
	case c.accept("goto"):
		c.jumpTo(c.name())
	case c.accept("::"):
		c.label()
	default:
		if first := c.suffixedExpression(); first.kind != callResults {
			c.assignment(first)
		}
	}
}

// condition returns the jumps that are taken if it is false.
func (c *compiler) condition() jumps {
	test := c.expression()
	c.branch(&test, true)
	return test.ifFalse
}

func (c *compiler) ifStatement() {
	var exits jumps
	for more := true; more; more = c.accept("elseif") {
		skip := c.condition()
		c.expect("then")
		c.nestedBlock()
		if c.peek() == "elseif" || c.peek() == "else" {
			exits = exits.with(c.emitJump())
		}
		c.jumpHere(skip)
	}
	if c.accept("else") {
		c.nestedBlock()
	}
	c.jumpHere(exits)
	c.expect("end")
}

func (c *compiler) loop(body func()) {
	c.lastTarget = c.pc
	c.openBlock()
	body()
	c.placeLabel("break")
	c.closeBlock()
}

func (c *compiler) whileLoop() {
	start := c.pc
	exit := c.condition()
	c.expect("do")
	c.emit(1)
	c.nestedBlock()
	c.emitJump()
	c.checkJump(c.pc-1, start)
	c.jumpHere(exit)
	c.expect("end")
}

func (c *compiler) repeatLoop() {
	start := c.pc
	c.emit(1)
	c.openBlock()
	c.statements()
	c.expect("until")
	c.condition()
	c.closeBlock()
	c.checkJump(start, c.pc)
}

func (c *compiler) forLoop() {
	names := c.names()
	generic := !c.accept("=")
	if generic {
		c.expect("in")
	}
	last, count := c.expressions()
	c.adjust(len(loopState), count, &last)
	if generic {
		// The iterator is called with two arguments.
		c.reserve(frameSlots + 2)
		c.freeSlot -= frameSlots + 2
	}
	c.declare(loopState...)
	c.expect("do")
	start := c.pc
	c.emit(1)
	c.openBlock()
	c.declare(names...)
	c.reserve(len(names))
	c.nestedBlock()
	c.closeBlock()
	if generic {
		c.emit(1)
	}
	c.emit(1)
	if c.checkJump(c.pc-1, start+1); !generic {
		c.checkJump(start, c.pc)
	}
	c.expect("end")
}

func (c *compiler) jumpTo(label string) {
	c.countDeclarations(1)
	c.block.addGotos(label, c.emitJump().first)
}

func (c *compiler) label() {
	name := c.name()
	c.expect("::")
	c.countDeclarations(1)
	if c.block.labels == nil {
		c.block.labels = map[string]int{}
	}
	c.block.labels[name], c.lastTarget = c.pc, c.pc
	c.placeLabel(name)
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
	variable := c.lookUp(c.name())
	for c.accept(".") {
		c.field(&variable)
	}
	var self []string
	if c.accept(":") {
		c.field(&variable)
		self = []string{"self"}
	}
	function := c.functionBody(self...)
	c.store(&variable, &function)
}

func (c *compiler) localStatement() {
	if c.accept("function") {
		c.declare(c.name())
		c.reserve(1)
		c.functionBody()
		return
	}
	names := c.names()
	c.limit(len(c.locals)+len(names), maxLocals, localsLimit)
	last, count := operand{kind: noValue}, 0
	if c.accept("=") {
		last, count = c.expressions()
	}
	c.adjust(len(names), count, &last)
	c.declare(names...)
}

// adjust makes a list of expressions fill as many slots as there are variables.
func (c *compiler) adjust(variables, count int, last *operand) {
	if last.kind != callResults && last.kind != noValue {
		c.toNextSlot(last)
	}
	if c.reserve(variables - count); variables > count && last.kind != callResults {
		c.emitNil()
	}
}

func (c *compiler) assignment(first operand) {
	variables := []operand{first}
	for c.accept(",") {
		variable := c.suffixedExpression()
		if variable.kind == inLocal {
			c.copyIfIndexedBy(variables, variable.slot)
		}
		c.limit(len(variables)+1, maxLevels+1-c.level, "variables in one assignment at this depth")
		variables = append(variables, variable)
	}
	c.expect("=")
	last, count := c.expressions()
	if count == len(variables) {
		if last.kind == callResults && last.operator == "..." {
			c.freeSlot--
			last.kind = computed
		} else if last.kind == callResults {
			last.kind = inSlot
		}
		c.store(&variables[count-1], &last)
		variables = variables[:count-1]
	} else {
		c.adjust(len(variables), count, &last)
	}
	for _, variable := range slices.Backward(variables) {
		c.store(&variable, &operand{kind: inSlot, slot: c.freeSlot - 1})
	}
}

// copyIfIndexedBy counts the copy of i that "t[i], i = x, y" needs.
func (c *compiler) copyIfIndexedBy(variables []operand, slot int) {
	copied := false
	for i := range variables {
		for _, used := range []*int{&variables[i].slot, &variables[i].keySlot} {
			if variables[i].kind == inTable && *used == slot {
				*used, copied = c.freeSlot, true
			}
		}
	}
	if copied {
		c.emit(1)
		c.reserve(1)
	}
}

func (c *compiler) returnStatement() {
	if !c.atBlockEnd() && c.peek() != ";" {
		switch last, count := c.expressions(); {
		case last.kind != callResults && count == 1:
			c.toAnySlot(&last)
		case last.kind != callResults:
			c.toNextSlot(&last)
		case count == 1 && last.operator != "...":
			// A tail call takes the place of the return.
			c.pc--
		}
	}
	if c.hasChild {
		c.emit(1)
	} else if c.earlyReturn == 0 {
		c.earlyReturn = c.pc
	}
	c.emit(1)
	c.afterReturn = c.pc
}
