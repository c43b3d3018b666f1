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

// progress keeps one line of a terminal up to date while files are read, rendered or written.
type progress struct {
	// out is nil if stderr is no terminal.
	out io.Writer
	// format has a place for the count.
	format string
	// due is the time of the next update. A short run ends before the first.
	due   time.Time
	shown bool
}

const progressInterval = 250 * time.Millisecond

func newProgress(s streams, format string) *progress {
	if !isTerminal(s.err) {
		return &progress{}
	}
	return &progress{out: s.err, format: format, due: time.Now().Add(progressInterval)}
}

func (p *progress) update(count int) {
	if now := time.Now(); p.out != nil && !now.Before(p.due) {
		fmt.Fprintf(p.out, "\r"+p.format, count)
		p.due, p.shown = now.Add(progressInterval), true
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
