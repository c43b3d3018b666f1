package yieldcontrollerfields

// Guess implements fn.Guesser.
func (c *Config) Guess() string {
	if c.Applier != "" {
		return ""
	}
	return "you apply with kubectl or Helm; if you do not, set applier"
}
