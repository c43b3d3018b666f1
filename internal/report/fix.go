package report

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/config"
	"meshpatch.dev/meshpatch/internal/fn"
)

// fix returns the command that repairs a fault. One that rests on a guess only shows its changes,
// and a second line, after indent, names the guess.
func (t Text) fix(f *fn.Finding, indent string) string {
	command, guess := strings.TrimSpace(config.Command(*f.Fix)+" "+t.InputFlags), f.Fix.Guess()
	switch {
	case guess == "" && t.InPlace:
		return command + " -w"
	case guess == "":
		return command
	}
	text := command + " --diff\n" + indent + "This assumes that " + guess + "."
	if t.InPlace {
		text += " If the diff is right, use -w in place of --diff."
	}
	return text
}

// Guesses returns the comment that opens a suggested Pipeline, or "" if no step rests on a guess.
func Guesses(steps []fn.Step) string {
	var lines string
	for _, step := range steps {
		line := "# " + step.Definition.Kind + " assumes that " + step.Guess() + ".\n"
		if step.Guess() != "" && !strings.Contains(lines, line) {
			lines += line
		}
	}
	if lines == "" {
		return ""
	}
	return "# Run this with --diff, and read the result, before you run it with -w.\n" + lines
}
