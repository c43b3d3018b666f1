package retargetistiod

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	return "the istiod in the input is the one to call, and not another that is installed separately"
}
