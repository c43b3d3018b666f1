package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// progress keeps one line of a terminal up to date while files are read.
type progress struct {
	out io.Writer
	// due is the time of the next update. A short run ends before the first.
	due   time.Time
	shown bool
}

const progressInterval = 250 * time.Millisecond

func (p *progress) update(files int) {
	if now := time.Now(); !now.Before(p.due) {
		fmt.Fprintf(p.out, "\rread %d files", files)
		p.due, p.shown = now.Add(progressInterval), true
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
