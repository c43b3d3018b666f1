package report

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// fix writes the command that repairs a fault, on a line that can be pasted. One that rests on a guess
// only shows its changes, and the guess is named below it.
func (t Text) fix(f *fn.Finding, indent string) string {
	command, guess := t.commandFor(*f.Fix), f.Fix.Guess()
	var notes []string
	switch {
	case guess != "":
		command, notes = command+" --diff", []string{"This assumes that " + Printable(guess) + "."}
		if t.InPlace {
			notes = append(notes, "If the diff is right, use -w in place of --diff.")
		} else if t.Piped {
			notes = append(notes, "If the diff is right, drop --diff to get the patched manifests.")
		}
	case t.InPlace:
		command += " -w"
	}
	text := t.command(indent, "Fix:", command)
	if len(notes) > 0 {
		text += Wrap(strings.Join(notes, " "), t.Width, indent+"    ", indent+"    ")
	}
	return text
}

func (t Text) commandFor(step fn.Step) string {
	return Printable(strings.TrimSpace(secret.Hide(config.Command(step)) + " " + t.InputFlags))
}

// command never wraps, so that its line can be pasted.
func (t Text) command(indent, label, command string) string {
	if t.Piped {
		return t.labelled("1", indent, label, "pipe the same manifests to") + indent + "    " + command + "\n"
	}
	return indent + t.paint("1", label) + " " + command + "\n"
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
