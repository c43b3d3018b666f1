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
