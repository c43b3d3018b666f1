package lua

import "slices"

// prototype is the compiler's state for one function.
type prototype struct {
	parent   *prototype
	block    *block
	locals   []*localVariable
	upvalues map[*localVariable]bool
	// freeSlot is the first slot that holds neither a local nor a temporary value.
	freeSlot int

	// LuaJIT numbers strings, tables and functions in one list of constants, and numbers in another.
	strings map[string]int
	objects int
	numbers map[float64]int

	// pc is the position of the next instruction, and arriving the jumps that lead to it.
	pc       int
	arriving jumps
	// These are the values of pc at the last jump target, and after the last load of nil, closing of upvalues and return.
	lastTarget, afterNil, afterClose, afterReturn int
	// earlyReturn is the first return ahead of any nested function. LuaJIT turns it into a jump to the end.
	earlyReturn       int
	hasChild          bool
	outerDeclarations int
}

type localVariable struct {
	name  string
	block *block
}

type block struct {
	outer       *block
	outerLocals int
	// captured means that a nested function uses one of the block's locals.
	captured bool
	labels   map[string]int
	gotos    map[string][]int
}

// jumps stands for jumps that share a target which is still to come.
type jumps struct {
	// first is the position of the earliest, which has the longest way to go, or 0 if there are none.
	first int
	// needBoolean means that one comes from a test that leaves no value behind.
	needBoolean bool
}

func (j jumps) with(other jumps) jumps {
	if j.first == 0 || other.first != 0 && other.first < j.first {
		j.first = other.first
	}
	j.needBoolean = j.needBoolean || other.needBoolean
	return j
}

func (c *compiler) openFunction() {
	c.prototype = &prototype{
		parent: c.prototype, pc: 1, outerDeclarations: c.declarations,
		upvalues: map[*localVariable]bool{}, strings: map[string]int{}, numbers: map[float64]int{},
	}
	c.openBlock()
}

func (c *compiler) closeFunction() {
	c.resolveBackwardGotos()
	if c.afterReturn != c.pc || c.lastTarget == c.pc {
		c.emit(1)
	}
	if c.hasChild && c.earlyReturn != 0 {
		c.checkJump(c.earlyReturn, c.pc)
	}
	c.limit(c.objects, maxConstants, "different strings, tables and functions in one function")
	c.limit(len(c.numbers), maxConstants, "different numbers in one function")
	c.declarations, c.prototype = c.outerDeclarations, c.parent
}

func (c *compiler) openBlock() { c.block = &block{outer: c.block, outerLocals: len(c.locals)} }

func (c *compiler) closeBlock() {
	c.resolveBackwardGotos()
	closed := c.block
	c.block, c.locals, c.freeSlot = closed.outer, c.locals[:closed.outerLocals], closed.outerLocals
	if closed.captured {
		c.emit(1)
		c.afterClose = c.pc
	}
	for label, positions := range closed.gotos {
		c.block.addGotos(label, positions...)
	}
}

func (b *block) addGotos(label string, positions ...int) {
	if b.gotos == nil {
		b.gotos = map[string][]int{}
	}
	b.gotos[label] = append(b.gotos[label], positions...)
}

// placeLabel makes the next instruction the target of the block's gotos so far.
func (c *compiler) placeLabel(label string) {
	if positions := c.block.gotos[label]; positions != nil {
		c.jumpHere(jumps{first: positions[0]})
		delete(c.block.gotos, label)
	}
}

func (c *compiler) resolveBackwardGotos() {
	for label, target := range c.block.labels {
		if positions := c.block.gotos[label]; positions != nil {
			c.checkJump(positions[len(positions)-1], target)
			delete(c.block.gotos, label)
		}
	}
}

func (c *compiler) countDeclarations(count int) {
	c.declarations += count
	c.limit(c.declarations, maxDeclarations, "declarations of locals, labels and jumps in one function")
}

const localsLimit = "local variables at a time in one function"

func (c *compiler) declare(names ...string) {
	c.countDeclarations(len(names))
	c.limit(len(c.locals)+len(names), maxLocals, localsLimit)
	for _, name := range names {
		c.locals = append(c.locals, &localVariable{name, c.block})
	}
}

func (c *compiler) lookUp(name string) operand {
	for owner := c.prototype; owner != nil; owner = owner.parent {
		for slot, variable := range slices.Backward(owner.locals) {
			if variable.name != name {
				continue
			}
			if owner == c.prototype {
				return operand{kind: inLocal, slot: slot}
			}
			variable.block.captured = true
			for user := c.prototype; user != owner; user = user.parent {
				user.upvalues[variable] = true
				c.limit(len(user.upvalues), maxUpvalues, "upvalues (locals of the functions around it) in one function")
			}
			return operand{kind: inUpvalue}
		}
	}
	return operand{kind: inGlobal, text: name}
}

func (c *compiler) reserve(count int) {
	c.freeSlot += count
	c.limit(c.freeSlot, maxSlots, "slots for the locals, arguments and temporary values of one function")
}

func (c *compiler) release(slot int) {
	if slot >= len(c.locals) {
		c.freeSlot--
	}
}

func (c *compiler) stringConstant(text string) int {
	index, known := c.strings[text]
	if !known {
		index, c.strings[text] = c.objects, c.objects
		c.objects++
	}
	return index
}

func (c *compiler) numberConstant(value float64) int {
	index, known := c.numbers[value]
	if !known {
		index = len(c.numbers)
		c.numbers[value] = index
	}
	return index
}

func (c *compiler) emit(count int) {
	c.land(c.arriving, c.pc)
	c.arriving = jumps{}
	c.pc += count
}

// emitNil counts one instruction for a series of nils. LuaJIT merges most such series.
func (c *compiler) emitNil() {
	if c.afterNil != c.pc || c.lastTarget == c.pc {
		c.emit(1)
	}
	c.afterNil = c.pc
}

// emitJump also returns the jumps that lead to this one, since LuaJIT sends them straight to its target.
func (c *compiler) emitJump() jumps {
	if c.afterClose == c.pc && c.lastTarget < c.pc {
		// The instruction that closes upvalues can jump as well.
		c.lastTarget = c.pc
	} else {
		c.pc++
	}
	all := jumps{first: c.pc - 1}.with(c.arriving)
	c.arriving = jumps{}
	return all
}

func (c *compiler) jumpHere(j jumps) { c.arriving, c.lastTarget = c.arriving.with(j), c.pc }

func (c *compiler) land(j jumps, target int) {
	if j.first != 0 {
		c.checkJump(j.first, target)
	}
}

func (c *compiler) checkJump(from, to int) {
	c.limit(max(to-from-1, from-to), maxJump, `instructions between a jump and its target, as in one "if" with all its arms or one loop`)
}
