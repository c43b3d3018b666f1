package lua

import "math"

// operandKind says where the value of an expression is while the compiler has not yet put it into a slot.
type operandKind int

const (
	nilConstant operandKind = iota
	falseConstant
	trueConstant
	stringConstant
	numberConstant
	inLocal
	inUpvalue
	inGlobal
	inTable
	// comparison is a test and a jump, with no value yet.
	comparison
	// computed is the result of an instruction whose slot is still to be chosen.
	computed
	inSlot
	// callResults is a call or "...", which may give any number of values.
	callResults
	noValue
)

const noSlot = -1

type operand struct {
	kind operandKind
	// slot holds the value or, for inTable, the table, whose key is in keySlot or in the instruction.
	slot, keySlot int
	text          string
	number        float64
	// operator is the one that gave a computed value or, for callResults, "...".
	operator              string
	test, ifTrue, ifFalse jumps
}

func (o *operand) isConstant() bool    { return o.kind <= numberConstant }
func (o *operand) isFalsy() bool       { return o.kind <= falseConstant }
func (o *operand) branches() bool      { return o.ifTrue.first != 0 || o.ifFalse.first != 0 }
func (o *operand) isPlainNumber() bool { return o.kind == numberConstant && !o.branches() }

func isIntegerIn(value, least, most float64) bool {
	return value == math.Trunc(value) && least <= value && value <= most
}

func (c *compiler) free(o *operand) {
	if o.kind == inSlot {
		c.release(o.slot)
	}
}

// read turns a variable or a call into a single value.
func (c *compiler) read(o *operand) {
	switch o.kind {
	case inLocal, callResults:
		o.kind = inSlot
		return
	case inGlobal:
		c.stringConstant(o.text)
	case inTable:
		c.release(o.keySlot)
		c.release(o.slot)
	case inUpvalue:
	default:
		return
	}
	c.emit(1)
	o.kind, o.operator = computed, ""
}

func (c *compiler) load(o *operand, slot int) {
	c.read(o)
	switch {
	case o.kind == stringConstant:
		c.stringConstant(o.text)
	case o.kind == numberConstant && !isIntegerIn(o.number, math.MinInt16, math.MaxInt16):
		c.numberConstant(o.number)
	case o.kind == comparison:
		return
	}
	if o.kind == nilConstant {
		c.emitNil()
	} else if o.kind != computed && (o.kind != inSlot || o.slot != slot) {
		c.emit(1)
	}
	o.kind, o.slot = inSlot, slot
}

func (c *compiler) toSlot(o *operand, slot int) {
	c.load(o, slot)
	if o.kind == comparison {
		o.ifTrue = o.ifTrue.with(o.test)
	}
	if o.branches() {
		exits := o.ifTrue.with(o.ifFalse)
		if exits.needBoolean {
			var around jumps
			if o.kind != comparison {
				around = c.emitJump()
			}
			// Load false, jump, load true.
			c.emit(3)
			c.jumpHere(around)
		}
		c.lastTarget = c.pc
		c.land(exits, c.pc)
	}
	*o = operand{kind: inSlot, slot: slot}
}

func (c *compiler) toNextSlot(o *operand) {
	c.read(o)
	c.free(o)
	c.reserve(1)
	c.toSlot(o, c.freeSlot-1)
}

func (c *compiler) toAnySlot(o *operand) {
	c.read(o)
	if o.kind == inSlot && (!o.branches() || o.slot >= len(c.locals)) {
		c.toSlot(o, o.slot)
	} else {
		c.toNextSlot(o)
	}
}

func (c *compiler) toValue(o *operand) {
	if c.read(o); o.branches() {
		c.toAnySlot(o)
	}
}

// useConstant counts a constant that an instruction names directly, and puts any other value into a slot.
func (c *compiler) useConstant(o *operand) {
	switch c.toValue(o); {
	case o.kind == stringConstant:
		c.stringConstant(o.text)
	case o.kind == numberConstant:
		c.numberConstant(o.number)
	case !o.isConstant():
		c.toAnySlot(o)
	}
}

func (c *compiler) index(table, key *operand) {
	table.kind, table.keySlot = inTable, noSlot
	if key.kind == numberConstant && isIntegerIn(key.number, 0, math.MaxUint8) ||
		key.kind == stringConstant && c.stringConstant(key.text) <= maxInlineConstant {
		return
	}
	c.toAnySlot(key)
	table.keySlot = key.slot
}

func (c *compiler) store(variable, value *operand) {
	switch variable.kind {
	case inLocal:
		c.free(value)
		c.toSlot(value, variable.slot)
		return
	case inUpvalue:
		c.useConstant(value)
	case inGlobal:
		c.toAnySlot(value)
		c.stringConstant(variable.text)
	default:
		c.toAnySlot(value)
	}
	c.emit(1)
	c.free(value)
}

// branch goes on to the next instruction if the operand's truth is as given, and otherwise jumps.
func (c *compiler) branch(o *operand, truth bool) {
	var exit jumps
	switch c.read(o); {
	case o.isConstant() && o.isFalsy() != truth:
	case o.isConstant():
		c.load(o, noSlot)
		exit = c.emitJump()
	case o.kind == comparison:
		exit = o.test
	case o.kind == computed && o.operator == "not":
		exit = c.emitJump().with(jumps{needBoolean: true})
	default:
		if o.kind != inSlot {
			c.reserve(1)
			c.load(o, c.freeSlot-1)
		}
		c.emit(1)
		exit = c.emitJump()
		c.free(o)
	}
	if truth {
		c.jumpHere(o.ifTrue)
		o.ifTrue, o.ifFalse = jumps{}, o.ifFalse.with(exit)
	} else {
		c.jumpHere(o.ifFalse)
		o.ifTrue, o.ifFalse = o.ifTrue.with(exit), jumps{}
	}
}
