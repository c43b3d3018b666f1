package values

import "slices"

// view is the layer that Below or Under was called on, with their keys.
type view struct {
	Layer
	below, under []string
}

// Whole returns the layer as it is written, and the keys below which this one starts in it.
func (l Layer) Whole() (Layer, []string) {
	if l.view == nil {
		return l, nil
	}
	whole, keys := l.view.Whole()
	return whole, slices.Concat(keys, l.view.below)
}

// Written returns the keys that a value has in the whole layer, or false if the layer cannot hold it.
func (l Layer) Written(keys ...string) ([]string, bool) {
	if l.view == nil {
		return keys, true
	}
	under := l.view.under
	if len(keys) < len(under) || !slices.Equal(keys[:len(under)], under) {
		return nil, false
	}
	return l.view.Written(slices.Concat(l.view.below, keys[len(under):])...)
}

// Again returns the layer as it is after edits of the whole.
func (l Layer) Again() Layer {
	if l.view == nil {
		return l
	}
	if l.view.under != nil {
		return l.view.Again().Under(l.view.under...)
	}
	return l.view.Again().Below(l.view.below...)
}
