package lua

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// lose is for values that go where the flow does not follow: to an unknown function, into a list, or under a computed key.
func (f *flow) lose(v ...*values) { f.unfollowed = append(f.unfollowed, v...) }

// vary gives a variable or a field a further origin, so that it is no constant.
func (v *values) vary() { v.sources = append(v.sources, &values{}) }

// harmlessFields are those of package and debug that lead to none of the script's values.
var harmlessFields = []string{"package.path", "package.cpath", "debug.traceback"}

// reachesGlobals is false for _G, which the flow follows, and for require.
func (f *flow) reachesGlobals(name string) bool {
	if name == "_G" || name == "require" {
		return false
	}
	text := f.script.textAt
	for index, t := range f.script.tokens {
		isField := text(index-1) == "." || text(index-1) == ":"
		if t.kind == word && t.text == name && !isField && !slices.Contains(harmlessFields, t.text+text(index+1)+text(index+2)) {
			return true
		}
	}
	return false
}

// markLost runs once the flow is solved. A lost table may get any value in any field, and a lost function any arguments.
func (f *flow) markLost() {
	queue := f.unfollowed
	if slices.ContainsFunc(lists.Unique(lists.Map(f.escapes, func(use Use) string { return use.Name })), f.reachesGlobals) {
		queue = append(queue, f.globals.field("_G"))
	}
	opened := map[*object]bool{}
	for _, v := range slices.DeleteFunc(f.searched, func(v *values) bool { return v == nil }) {
		for _, o := range v.objects {
			if o.class != "" {
				o.lost = true // Any of its methods may be called.
			} else if !opened[o] {
				opened[o], queue = true, slices.AppendSeq(queue, maps.Values(o.fields))
			}
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if queue[0] == nil {
			continue
		}
		for _, o := range queue[0].objects {
			if o.lost {
				continue
			}
			o.lost = true
			for _, v := range slices.AppendSeq(slices.Clone(o.params), maps.Values(o.fields)) {
				v.vary()
			}
			queue = append(slices.AppendSeq(queue, maps.Values(o.fields)), &o.returns)
		}
	}
}

// HandsOnRequest reports whether the request may get to code that was not read or followed, such as a module's, which may edit any header.
func (s *Script) HandsOnRequest() bool {
	request, response := s.Hooks()
	isLost := func(of class) bool {
		o := s.flow.envoy[envoyObject{of, requestHook}]
		return o != nil && o.lost
	}
	hookIsElsewhere := !request && (s.flow.runsModule || len(s.flow.escapes) > 0 && !response)
	return isLost(handle) || isLost(headers) || s.flow.globals.lost || hookIsElsewhere
}
