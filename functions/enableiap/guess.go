package enableiap

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	return "IAP is meant to be on for this gateway, so every client of the ports that it changes will have to sign in"
}
