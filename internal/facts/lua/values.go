package lua

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
)

// MaxValues bounds what is followed through one variable, which keeps the work in proportion to the script.
// Whatever comes after is taken as unknown.
const MaxValues = 64

// object stands for the values made at one place in a script: a table, a function, or an object from Envoy.
type object struct {
	class class
	// hook is the one to which Envoy gave the object.
	hook string
	// primitive is set on the one object that stands for all strings, numbers or booleans.
	primitive valueType
	isTable   bool
	// open means that the table may have keys that the script computes.
	open bool
	// lost means that it gets to a place where the flow does not follow it.
	lost bool
	// line is where a table or function is written.
	line   int
	fields map[string]*values
	// parents holds the tables reached through __index.
	parents values

	params []*values
	// returns takes the first value of each return statement, and result is what a caller gets. Only a function has a result.
	returns values
	result  *values
	// outer is the function that this one is written in, and protected means that it is given to pcall.
	outer     *object
	protected bool
	// given holds every argument of every call, and reads all that the function's body reads.
	given, reads []*values
	// hasReturn is set once the walk has passed a return statement of the function.
	hasReturn bool
}

func (o *object) field(name string) *values {
	if o.fields == nil {
		o.fields = map[string]*values{}
	}
	return lazy.Entry(o.fields, name, func() *values { return &values{} })
}

// defines reports whether a field may be other than nil.
func (o *object) defines(name string) bool {
	return o.fields[name] != nil && len(o.fields[name].objects) > 0
}

// guarded reports whether the function, or one around it, is given to pcall.
func (o *object) guarded() bool { return o != nil && (o.protected || o.outer.guarded()) }

// values holds all that a variable or expression can be, nil apart. A nil *values is empty for good.
type values struct {
	objects []*object
	// assigned tells a field that the script writes from one that it only reads.
	assigned bool
	watchers []func(*object)
	// sources and targets hold the values that these are copied from, and to.
	sources, targets []*values
}

func (v *values) only() *object {
	if v == nil || len(v.objects) != 1 {
		return nil
	}
	return v.objects[0]
}

// class is the class of the values if they can be nothing but one kind of Envoy object.
func (v *values) class() class {
	return agreed(v, func(o *object) class { return o.class })
}

// hook is the hook that all the values come from, or "".
func (v *values) hook() string {
	return agreed(v, func(o *object) string { return o.hook })
}

// valueType is the type that all the values have, or "".
func (v *values) valueType() valueType {
	return agreed(v, func(o *object) valueType {
		switch {
		case o.isTable:
			return tableType
		case o.result != nil:
			return functionType
		case o.class != "":
			return envoyType
		}
		return o.primitive
	})
}

// agreed returns the property that all the values share, or "".
func agreed[T ~string](v *values, property func(*object) T) T {
	if v == nil || len(v.objects) == 0 {
		return ""
	}
	first := property(v.objects[0])
	if slices.ContainsFunc(v.objects, func(o *object) bool { return property(o) != first }) {
		return ""
	}
	return first
}

// tableFields lists the named fields of the values if they can be nothing but one table of the script's.
func (v *values) tableFields() ([]string, bool) {
	table := v.only()
	if table == nil || !table.isTable {
		return nil, false
	}
	return lists.Filter(slices.Sorted(maps.Keys(table.fields)), func(name string) bool { return table.fields[name].assigned }), true
}

// solver passes objects from one set of values to the next until nothing changes. Each watcher sees each object once.
type solver struct {
	unknown *object
	queue   []delivery
	// reads holds the values that are unknown if they turn out to be empty.
	reads []*values
	// dropped is the first object that was past MaxValues.
	dropped *object
}

type delivery struct {
	watcher func(*object)
	object  *object
}

func (s *solver) add(to *values, o *object) {
	if len(to.objects) >= MaxValues && !slices.Contains(to.objects, o) {
		if s.dropped == nil && o != s.unknown && o.primitive == "" {
			s.dropped = o
		}
		o = s.unknown
	}
	if slices.Contains(to.objects, o) {
		return
	}
	to.objects = append(to.objects, o)
	for _, watcher := range to.watchers {
		s.queue = append(s.queue, delivery{watcher, o})
	}
}

// each calls the watcher, during solve, for every object that is or will be among the values.
func (s *solver) each(v *values, watcher func(*object)) {
	if v == nil {
		return
	}
	v.watchers = append(v.watchers, watcher)
	for _, o := range v.objects {
		s.queue = append(s.queue, delivery{watcher, o})
	}
}

func (s *solver) copy(to, from *values) {
	if from == nil {
		return
	}
	to.sources, from.targets = append(to.sources, from), append(from.targets, to)
	s.each(from, func(o *object) { s.add(to, o) })
}

func (s *solver) anything() *values { return &values{objects: []*object{s.unknown}} }

// orUnknown returns a copy of the values that holds the unknown object if nothing else reaches it.
func (s *solver) orUnknown(v *values) *values {
	read := &values{}
	s.copy(read, v)
	s.reads = append(s.reads, read)
	return read
}

func (s *solver) solve() {
	for {
		for len(s.queue) > 0 {
			next := s.queue[0]
			s.queue = s.queue[1:]
			next.watcher(next.object)
		}
		if len(s.reads) == 0 {
			return
		}
		for _, read := range s.reads {
			if len(read.objects) == 0 {
				s.add(read, s.unknown)
			}
		}
		s.reads = nil
	}
}
