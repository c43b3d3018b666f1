package lazy

// Entry returns the value of a key, which it computes and stores the first time.
func Entry[Key comparable, Value any](known map[Key]Value, key Key, compute func() Value) Value {
	value, found := known[key]
	if !found {
		value = compute()
		known[key] = value
	}
	return value
}
