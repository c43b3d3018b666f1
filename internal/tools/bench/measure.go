package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// run is one tool doing one piece of work.
type run struct {
	work, tool string
	command    []string
	// stdin names a file to pipe in, as a host would.
	stdin string
	// The output must hold marker this many times, or the work was not done.
	marker string
	count  int
}

func (r run) name() string { return r.work + ": " + r.tool }

type result struct{ milliseconds, cpuMilliseconds, mebibytes float64 }

const (
	leastRuns, mostRuns = 5, 51
	leastTime           = 3 * time.Second
)

// measure returns the medians of several runs, after one that warms the caches.
func (r run) measure(dir string) (result, error) {
	var stdin []byte
	var err error
	if r.stdin != "" {
		if stdin, err = os.ReadFile(filepath.Join(dir, r.stdin)); err != nil {
			return result{}, err
		}
	}
	mebibytes, err := r.verify(dir, stdin)
	if err != nil {
		return result{}, err
	}
	measured, err := r.time(dir, stdin)
	measured.mebibytes = mebibytes
	return measured, err
}

func (r run) time(dir string, stdin []byte) (result, error) {
	var wall, cpu []float64
	for began := time.Now(); len(wall) < leastRuns || len(wall) < mostRuns && time.Since(began) < leastTime; {
		cmd := command(dir, r.command, stdin, io.Discard, io.Discard)
		start := time.Now()
		if err := cmd.Run(); err != nil {
			return result{}, err
		}
		wall = append(wall, 1000*time.Since(start).Seconds())
		cpu = append(cpu, 1000*(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds())
	}
	return result{milliseconds: median(wall), cpuMilliseconds: median(cpu)}, nil
}

// verify checks the output, and returns the peak memory. GNU time reads that: a child of ours would inherit our own peak.
func (r run) verify(dir string, stdin []byte) (mebibytes float64, err error) {
	var out, errs bytes.Buffer
	if err := command(dir, append([]string{"time", "-f", "%M"}, r.command...), stdin, &out, &errs).Run(); err != nil {
		return 0, fmt.Errorf("%w: %.1000s", err, &errs)
	}
	if err := r.checkOutput(out.Bytes()); err != nil {
		return 0, err
	}
	words := strings.Fields(errs.String())
	kibibytes, err := strconv.ParseFloat(words[len(words)-1], 64)
	return kibibytes / 1024, err
}

func (r run) checkOutput(output []byte) error {
	items, _, _ := bytes.Cut(output, []byte("\nfunctionConfig:"))
	if got := bytes.Count(items, []byte(r.marker)); got != r.count {
		return fmt.Errorf("the output holds %q %d times, not %d", r.marker, got, r.count)
	}
	return nil
}

func command(dir string, args []string, stdin []byte, stdout, stderr io.Writer) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, bytes.NewReader(stdin), stdout, stderr
	return cmd
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
