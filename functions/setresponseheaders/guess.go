package setresponseheaders

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	return c.Gateway.Guess()
}
