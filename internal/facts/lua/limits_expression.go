package lua

import (
	"math"
	"strconv"
	"strings"
)

// binding says how tightly each binary operator holds its left and its right operand.
var binding = map[string]struct{ left, right int }{
	"or": {1, 1}, "and": {2, 2}, "==": {3, 3}, "~=": {3, 3}, "<": {3, 3}, "<=": {3, 3}, ">": {3, 3}, ">=": {3, 3},
	"..": {5, 4}, "+": {6, 6}, "-": {6, 6}, "*": {7, 7}, "/": {7, 7}, "%": {7, 7}, "^": {10, 9},
}

const unaryBinding = 8

// frameSlots is what a call takes besides its arguments, on a 64-bit LuaJIT: the function and a link to the caller.
const frameSlots = 2

func (c *compiler) expression() operand { return c.subexpression(0) }

// expressions leaves all but the last in consecutive slots.
func (c *compiler) expressions() (last operand, count int) {
	for last, count = c.expression(), 1; c.accept(","); last, count = c.expression(), count+1 {
		c.toNextSlot(&last)
	}
	return last, count
}

func (c *compiler) subexpression(outer int) operand {
	c.enterLevel()
	var left operand
	if operator := c.peek(); operator == "not" || operator == "-" || operator == "#" {
		c.take()
		left = c.subexpression(unaryBinding)
		c.unary(operator, &left)
	} else {
		left = c.simpleExpression()
	}
	for binding[c.peek()].left > outer {
		left = c.binary(c.take().text, left)
	}
	c.level--
	return left
}

func (c *compiler) unary(operator string, o *operand) {
	switch {
	case operator == "-" && o.isPlainNumber() && o.number != 0:
		o.number = -o.number
		return
	case operator != "not":
		c.toAnySlot(o)
	default:
		o.ifTrue, o.ifFalse = jumps{o.ifFalse.first, o.ifFalse.first != 0}, jumps{o.ifTrue.first, o.ifTrue.first != 0}
		switch c.read(o); {
		case o.isFalsy():
			o.kind = trueConstant
			return
		case o.isConstant():
			o.kind = falseConstant
			return
		case o.kind == comparison:
			return
		case o.kind == computed:
			c.reserve(1)
			c.load(o, c.freeSlot-1)
		}
	}
	c.free(o)
	c.emit(1)
	o.kind, o.operator = computed, operator
}

func (c *compiler) binary(operator string, left operand) operand {
	equality := operator == "==" || operator == "~="
	switch {
	case operator == "and" || operator == "or":
		c.branch(&left, operator == "and")
	case operator == "..":
		c.toNextSlot(&left)
	case !left.isPlainNumber() && (!equality || !left.isConstant() || left.branches()):
		c.toAnySlot(&left)
	}
	right := c.subexpression(binding[operator].right)
	switch operator {
	case "and", "or":
		c.read(&right)
		right.ifTrue, right.ifFalse = right.ifTrue.with(left.ifTrue), right.ifFalse.with(left.ifFalse)
		return right
	case "..":
		// One instruction joins a whole series.
		if c.toValue(&right); right.kind == computed && right.operator == ".." {
			c.free(&left)
			return right
		}
		c.toNextSlot(&right)
	case "==", "~=":
		if left.isConstant() {
			left, right = right, left
		}
		c.toAnySlot(&left)
		c.useConstant(&right)
	case "<", "<=", ">", ">=", "^":
		if value, ok := fold(operator, &left, &right); ok {
			return operand{kind: numberConstant, number: value}
		}
		c.toAnySlot(&right)
		c.toAnySlot(&left)
	default:
		if value, ok := fold(operator, &left, &right); ok {
			return operand{kind: numberConstant, number: value}
		}
		if c.toValue(&right); !c.fitsInline(&right) {
			c.toAnySlot(&right)
		}
		if right.kind == numberConstant || !c.fitsInline(&left) {
			c.toAnySlot(&left)
		}
	}
	c.free(&left)
	c.free(&right)
	c.emit(1)
	if binding[operator] == binding["=="] {
		return operand{kind: comparison, test: c.emitJump().with(jumps{needBoolean: true})}
	}
	return operand{kind: computed, operator: operator}
}

func (c *compiler) fitsInline(o *operand) bool {
	return o.kind == numberConstant && c.numberConstant(o.number) <= maxInlineConstant
}

// fold does the arithmetic that LuaJIT does while it compiles.
func fold(operator string, left, right *operand) (float64, bool) {
	if !left.isPlainNumber() || !right.isPlainNumber() {
		return 0, false
	}
	a, b, value := left.number, right.number, math.NaN()
	switch operator {
	case "+":
		value = a + b
	case "-":
		value = a - b
	case "*":
		value = a * b
	case "/":
		value = a / b
	case "%":
		value = a - math.Floor(a/b)*b
	case "^":
		value = math.Pow(a, b)
	}
	return value, !math.IsNaN(value) && (value != 0 || !math.Signbit(value))
}

func (c *compiler) simpleExpression() operand {
	switch first := c.ahead(0); {
	case first.kind == number:
		return c.numeral(strings.ToLower(c.take().text))
	case first.kind == literal:
		return operand{kind: stringConstant, text: strings.Trim(c.take().text, `"'`)}
	case c.accept("nil"):
		return operand{kind: nilConstant}
	case c.accept("false"):
		return operand{kind: falseConstant}
	case c.accept("true"):
		return operand{kind: trueConstant}
	case c.accept("..."):
		c.reserve(1)
		c.emit(1)
		return operand{kind: callResults, slot: c.freeSlot - 1, operator: "..."}
	case first.text == "{":
		return c.tableConstructor()
	case c.accept("function"):
		return c.functionBody()
	}
	return c.suffixedExpression()
}

func (c *compiler) numeral(text string) operand {
	if strings.ContainsAny(text, "li") {
		// A 64-bit or imaginary number is an object.
		c.objects++
		c.emit(1)
		return operand{kind: computed}
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		integer, _ := strconv.ParseUint(text, 0, 64)
		value = float64(integer)
	}
	return operand{kind: numberConstant, number: value}
}

func (c *compiler) suffixedExpression() operand {
	var o operand
	if c.accept("(") {
		o = c.expression()
		c.expect(")")
		c.read(&o)
	} else {
		o = c.lookUp(c.name())
	}
	for {
		switch {
		case c.accept("."):
			c.field(&o)
		case c.peek() == "[":
			c.toAnySlot(&o)
			key := c.bracketedKey()
			c.index(&o, &key)
		case c.accept(":"):
			c.toAnySlot(&o)
			c.free(&o)
			base := c.freeSlot
			c.reserve(frameSlots + 1)
			c.emit(2)
			if c.stringConstant(c.name()) > maxInlineConstant {
				c.reserve(1)
				c.emit(1)
				c.freeSlot--
			}
			o = c.arguments(base)
		case c.peek() == "(" || c.peek() == "{" || c.ahead(0).kind == literal:
			c.toNextSlot(&o)
			c.reserve(frameSlots - 1)
			o = c.arguments(o.slot)
		default:
			return o
		}
	}
}

func (c *compiler) field(table *operand) {
	c.toAnySlot(table)
	c.index(table, &operand{kind: stringConstant, text: c.name()})
}

func (c *compiler) bracketedKey() operand {
	c.expect("[")
	key := c.expression()
	c.toValue(&key)
	c.expect("]")
	return key
}

func (c *compiler) arguments(base int) operand {
	last := operand{kind: noValue}
	if c.peek() == "{" || c.ahead(0).kind == literal {
		last = c.simpleExpression()
	} else if c.expect("("); !c.accept(")") {
		last, _ = c.expressions()
		c.expect(")")
	}
	if last.kind != noValue && last.kind != callResults {
		c.toNextSlot(&last)
	}
	c.emit(1)
	c.freeSlot = base + 1
	return operand{kind: callResults, slot: base}
}

func (c *compiler) tableConstructor() operand {
	c.expect("{")
	c.emit(1)
	c.reserve(1)
	slot, start := c.freeSlot-1, c.pc
	items, hasTemplate := 0, false
	for c.peek() != "}" {
		table := operand{kind: inSlot, slot: slot}
		var key operand
		switch {
		case c.peek() == "[":
			if key = c.bracketedKey(); !key.isConstant() {
				c.index(&table, &key)
			}
			c.expect("=")
		case c.atName() && c.ahead(1).text == "=":
			key = operand{kind: stringConstant, text: c.name()}
			c.expect("=")
		default:
			items++
			key = operand{kind: numberConstant, number: float64(items)}
		}
		value := c.expression()
		// Constant entries cost no instructions: they are copied from a template, which is one constant.
		inTemplate := key.isConstant() && key.kind != nilConstant && value.isConstant() && !value.branches()
		if !hasTemplate && (inTemplate || key.kind == stringConstant) {
			hasTemplate = true
			c.objects++
		}
		if !inTemplate {
			c.toAnySlot(&value)
			if key.isConstant() {
				c.index(&table, &key)
			}
			c.emit(1)
		}
		if c.freeSlot = slot + 1; !c.accept(",") && !c.accept(";") {
			break
		}
	}
	c.expect("}")
	if c.pc == start {
		c.freeSlot--
		return operand{kind: computed}
	}
	return operand{kind: inSlot, slot: slot}
}

func (c *compiler) functionBody(parameters ...string) operand {
	c.openFunction()
	c.expect("(")
	for more := c.peek() != ")"; more && !c.accept("..."); more = c.accept(",") {
		parameters = append(parameters, c.name())
	}
	c.declare(parameters...)
	c.reserve(len(parameters))
	c.expect(")")
	c.statements()
	c.closeFunction()
	c.expect("end")
	c.objects++
	c.hasChild = true
	c.emit(1)
	return operand{kind: computed}
}
