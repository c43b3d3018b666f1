package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/term"

	"meshpatch.dev/meshpatch/internal/report"
)

// IsTerminal reports whether a reader or a writer is one.
func IsTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// textFor suits findings to where they go. They are wrapped at $COLUMNS, or else at a terminal's width, and elsewhere not at all.
func textFor(w io.Writer) report.Text {
	text := report.Text{Colour: IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	if file, ok := w.(*os.File); ok {
		text.Width, _, _ = term.GetSize(int(file.Fd())) // It fails for what is no terminal.
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		text.Width = columns
	}
	text.Width = max(text.Width, 0)
	return text
}

// Progress keeps one line of a terminal up to date while files are read, rendered or written.
type Progress struct {
	// out is nil if stderr is no terminal.
	out   io.Writer
	err   io.Writer
	mutex sync.Mutex
	// due is the time of the next update. A short run ends before the first.
	due   time.Time
	shown bool
}

// ProgressInterval is the time between two updates, and before the first.
const ProgressInterval = 250 * time.Millisecond

// NewProgress has shown nothing yet.
func NewProgress(s Streams) *Progress {
	if !IsTerminal(s.Err) {
		return &Progress{err: s.Err}
	}
	return &Progress{out: s.Err, err: s.Err, due: time.Now().Add(ProgressInterval)}
}

// Counter returns the function that shows a count. The format has a place for it.
func (p *Progress) Counter(format string) func(count int) {
	return func(count int) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if now := time.Now(); p.out != nil && !now.Before(p.due) {
			fmt.Fprintf(p.out, "\r"+format+"\x1b[K", count)
			p.due, p.shown = now.Add(ProgressInterval), true
		}
	}
}

// Line returns the function that prints a line which stays, also in a log. The format has a place for its text.
func (p *Progress) Line(format string) func(text string) {
	return func(text string) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.Clear()
		fmt.Fprintf(p.err, format+"\n", report.Printable(text))
	}
}

// Clear takes the line away.
func (p *Progress) Clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
