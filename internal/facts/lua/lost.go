package lua

import (
	"maps"
	"slices"
)

// lose is for values that go where the flow does not follow: to an unknown function, into a list, or under a computed key.
func (f *flow) lose(v ...*values) { f.unfollowed = append(f.unfollowed, v...) }

// vary gives a variable or a field a further origin, so that it is no constant.
func (v *values) vary() { v.sources = append(v.sources, &values{}) }

// markLost runs once the flow is solved. A lost table may get any value in any field, and a lost function any arguments.
func (f *flow) markLost() {
	queue := f.unfollowed
	if slices.ContainsFunc(f.escapes, func(use Use) bool { return use.Name != "_G" && use.Name != "require" }) {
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
	return isLost(handle) || isLost(headers) || s.flow.globals.lost || len(s.flow.escapes) > 0 && !request && !response
}
