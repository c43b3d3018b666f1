package targetistio

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	if c.From != "" {
		return ""
	}
	return "every EnvoyFilter is meant to take effect, also one that your Istio skips today; set from to the version that you run"
}
