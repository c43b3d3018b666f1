package mergeduplicates

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	if c.OnConflict != keepFirst {
		return ""
	}
	return "the copy that is read first is the right one; if it is not, set onConflict to last, or reorder the -f flags"
}
