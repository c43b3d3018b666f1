package rewriteauthredirects

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	const guess = "the request alone tells which clients should get the status instead of the redirect"
	if gateway := c.Gateway.Guess(); gateway != "" {
		return guess + ", and that " + gateway
	}
	return guess
}
