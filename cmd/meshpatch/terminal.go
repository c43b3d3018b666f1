package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"golang.org/x/term"

	"meshpatch.dev/meshpatch/internal/report"
)

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// textFor suits findings to where they go. They are wrapped at $COLUMNS, or else at a terminal's width, and elsewhere not at all.
func textFor(w io.Writer) report.Text {
	text := report.Text{Colour: wantsColour(w)}
	if file, ok := w.(*os.File); ok {
		text.Width, _, _ = term.GetSize(int(file.Fd())) // It fails for what is no terminal.
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		text.Width = columns
	}
	text.Width = max(text.Width, 0)
	return text
}

// progress keeps one line of a terminal up to date while files are read or written.
type progress struct {
	// out is nil if stderr is no terminal.
	out  io.Writer
	verb string
	// due is the time of the next update. A short run ends before the first.
	due   time.Time
	shown bool
}

const progressInterval = 250 * time.Millisecond

func newProgress(s streams, verb string) *progress {
	if !isTerminal(s.err) {
		return &progress{}
	}
	return &progress{out: s.err, verb: verb, due: time.Now().Add(progressInterval)}
}

func (p *progress) update(files int) {
	if now := time.Now(); p.out != nil && !now.Before(p.due) {
		fmt.Fprintf(p.out, "\r%s %d files", p.verb, files)
		p.due, p.shown = now.Add(progressInterval), true
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
