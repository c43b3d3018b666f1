package report

import (
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Text writes findings for people.
type Text struct {
	Colour bool
	// Width is the column at which prose is wrapped, or 0 for none. Commands and paths are never broken.
	Width int
	// Files gives the text of each file that findings point into, by path.
	Files map[string]func() []byte
	// InputFlags follows each command that fixes a fault, such as "-f manifests".
	InputFlags string
	// InPlace is true if the input is files, which a fix can rewrite. Piped is true if it came from stdin.
	InPlace, Piped bool
	// Upgrades go before the count.
	Upgrades []check.Upgrade
	// Coverage is nil for a command that is no check.
	Coverage *check.Coverage

	secrets secrets
}

var severityColours = map[fn.Severity]string{fn.Error: "1;31", fn.Warning: "1;33", fn.Info: "32"}

func (t Text) paint(colour, text string) string {
	if !t.Colour {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// labelled wraps a paragraph that starts with a label, which is painted afterwards so that its colour takes no columns.
func (t Text) labelled(colour, indent, label, text string) string {
	return strings.Replace(Wrap(text, t.Width, indent+label+" ", indent+"    "), label, t.paint(colour, label), 1)
}

// Lines starts each finding with its file and line, in the form that editors link to.
func (t Text) Lines(findings fn.Findings) string {
	out := &strings.Builder{}
	for _, f := range WithoutSecrets(findings) {
		first, block, _ := strings.Cut(f.Text()+scope(f), "\n")
		text := fmt.Sprintf("%s: %s%s [%s]\n%s", f.Severity, subject(f, true), first, f.Rule.Code, block)
		text = t.message(text, place(f), "    ")[len(place(f))+len(f.Severity):]
		fmt.Fprint(out, place(f), t.paint(severityColours[f.Severity], string(f.Severity)), text)
		if f.Fix != nil {
			fmt.Fprint(out, t.fix(f, "    "))
		}
	}
	return out.String()
}

// Count returns a number with its noun.
func Count(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return fmt.Sprint(number, " ", noun)
}

func place(f *fn.Finding) string {
	if f.Origin().Path == "" {
		return ""
	}
	return Printable(f.String()) + ": "
}

// subject names the resource and, if that is wanted and the message does not, the field.
func subject(f *fn.Finding, withField bool) string {
	switch {
	case f.Resource == nil || f.Subject.String() == "":
		return ""
	case f.Field.IsTop() || !withField || strings.Contains(f.Message, f.Field.String()+" "):
		return Printable(f.Subject.String()) + ": "
	}
	return Printable(f.Subject.String()+": "+f.Field.String()) + ": "
}
