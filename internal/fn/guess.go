package fn

// Guesser is a Function whose config, when check suggests it, may rest on something that the input does not show.
type Guesser interface {
	// Guess completes the sentence "It assumes that", and says what to do otherwise. It is "" if nothing is assumed.
	Guess() string
}

// Guess returns what a suggested step assumes, or "". Such a step is shown with --diff, never with -w.
func (s Step) Guess() string {
	if guesser, ok := s.Config.(Guesser); ok {
		return guesser.Guess()
	}
	return ""
}
