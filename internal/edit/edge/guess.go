package edge

// Guess returns what a gateway from Locator.Suggest assumes. It is nil, and no guess, when the input has only one.
func (g *Gateway) Guess() string {
	if g == nil {
		return ""
	}
	return "the gateway that it names serves these hosts; if another does, change gateway"
}
