package manifest

// Holds reports whether r was loaded into this set or added to it.
func (s *Set) Holds(r *Resource) bool { return r != nil && r.set == s }
