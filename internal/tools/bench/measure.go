package main

import (
	"bytes"
	"errors"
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

// anyFindings is the count of a run that must print its marker at least once, and may exit with an error for what it found.
const anyFindings = -1

func (r run) name() string { return r.work + ": " + r.tool }

type result struct{ milliseconds, cpuMilliseconds, mebibytes float64 }

func (r result) String() string {
	return fmt.Sprintf("%.0f ms | %.0f ms | %.0f MiB", r.milliseconds, r.cpuMilliseconds, r.mebibytes)
}

const (
	rounds = 5
	// In each round, a run is repeated until it has had this long, or this many tries.
	turn, mostInTurn = 600 * time.Millisecond, 10
)

// measure returns the medians of several tries of each run, after one that warms the caches.
// The runs take turns, so that a slow minute of the machine falls on all of them.
func measure(dir string, runs ...run) ([]result, error) {
	results, stdins := make([]result, len(runs)), make([][]byte, len(runs))
	for i, r := range runs {
		var err error
		if r.stdin != "" {
			stdins[i], err = os.ReadFile(filepath.Join(dir, r.stdin))
		}
		if err == nil {
			results[i].mebibytes, err = r.verify(dir, stdins[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name(), err)
		}
	}
	wall, cpu := make([][]float64, len(runs)), make([][]float64, len(runs))
	for range rounds {
		for i, r := range runs {
			for began, tries := time.Now(), 0; tries < mostInTurn && time.Since(began) < turn; tries++ {
				cmd, start := command(dir, r.command, stdins[i], io.Discard, io.Discard), time.Now()
				if err := cmd.Run(); r.failed(err) {
					return nil, fmt.Errorf("%s: %w", r.name(), err)
				}
				wall[i] = append(wall[i], 1000*time.Since(start).Seconds())
				cpu[i] = append(cpu[i], 1000*(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds())
			}
		}
	}
	for i := range results {
		results[i].milliseconds, results[i].cpuMilliseconds = median(wall[i]), median(cpu[i])
	}
	return results, nil
}

func (r run) failed(err error) bool {
	_, exited := errors.AsType[*exec.ExitError](err)
	return err != nil && (!exited || r.count != anyFindings)
}

// verify checks the output, and returns the peak memory. GNU time reads that: a child of ours would inherit our own peak.
func (r run) verify(dir string, stdin []byte) (mebibytes float64, err error) {
	var out, errs bytes.Buffer
	if err := command(dir, append([]string{"time", "-f", "%M"}, r.command...), stdin, &out, &errs).Run(); r.failed(err) {
		return 0, fmt.Errorf("%w: %.1000s", err, &errs)
	}
	if r.count == anyFindings {
		out.Write(errs.Bytes())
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
	if got := bytes.Count(items, []byte(r.marker)); got != r.count && (got == 0 || r.count != anyFindings) {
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
