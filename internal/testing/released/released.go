// Package released holds both programs to what each release did. It lets a break through only if CHANGELOG.md lists it.
// testdata/release has a folder for each release, written by that release and never regenerated.
package released

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Releases is the releases of the repository at Root, with the breaks that its changelog lists.
type Releases struct {
	Root   string
	Breaks []string
}

// Open reads the changelog of the repository at root.
func Open(t *testing.T, root string) Releases {
	t.Helper()
	root, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	breaks, err := Breaks(read(t, filepath.Join(root, "CHANGELOG.md")))
	if err != nil {
		t.Fatal(err)
	}
	return Releases{root, breaks}
}

var breakMark = regexp.MustCompile(`<!-- breaks: (.*?) -->`)

// Breaks returns what the entries of a changelog name as broken. Each entry is an item of a list, and must give its upgrade step.
func Breaks(changelog string) ([]string, error) {
	var breaks []string
	for _, entry := range strings.Split(changelog, "\n- ")[1:] {
		entry, _, _ = strings.Cut(entry, "\n#")
		if !strings.Contains(entry, "Upgrade: ") {
			return nil, fmt.Errorf("CHANGELOG.md: an entry has no \"Upgrade: \" step:\n- %s", entry)
		}
		for _, mark := range breakMark.FindAllStringSubmatch(entry, -1) {
			breaks = append(breaks, mark[1])
		}
	}
	return breaks, nil
}

// Broke fails the test, unless the changelog lists the name.
func (r Releases) Broke(t testing.TB, name, how string) {
	t.Helper()
	if !slices.Contains(r.Breaks, name) {
		t.Errorf("%s\nIf users gain by this break, give it an entry in CHANGELOG.md that holds <!-- breaks: %s -->", how, name)
	}
}

// Each runs a test for each path of each release that matches the pattern.
func (r Releases) Each(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	t.Helper()
	dir := filepath.Join(r.Root, "testdata", "release")
	paths, err := filepath.Glob(filepath.Join(dir, "*", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no release holds %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(filepath.ToSlash(path[len(dir)+1:]), func(t *testing.T) { test(t, path) })
	}
}

// HoldContract wants each line of each release's file among today's lines. WRITE_CONTRACT names a file to write those to.
func (r Releases) HoldContract(t *testing.T, file string, today []string) {
	t.Helper()
	slices.Sort(today)
	if path := os.Getenv("WRITE_CONTRACT"); path != "" {
		if err := os.WriteFile(path, []byte(strings.Join(slices.Compact(today), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	r.Each(t, file, func(t *testing.T, path string) {
		for line := range strings.Lines(read(t, path)) {
			line = strings.TrimSpace(line)
			if !slices.Contains(today, line) {
				r.Broke(t, line, "released, and now gone: "+line)
			}
		}
	})
}

// Program runs a command line in the working directory.
type Program func(t *testing.T, stdin, args string) (code int, stdout, stderr string)

// HoldCommands runs each release's table. A line has an exit code, the arguments, and what stdout must hold, or with "!" must lack.
// An argument <FILE gives stdin.
func (r Releases) HoldCommands(t *testing.T, file string, program Program) {
	t.Helper()
	r.Each(t, file, func(t *testing.T, path string) {
		t.Chdir(filepath.Dir(path))
		for line := range strings.Lines(read(t, path)) {
			columns := strings.Split(strings.TrimSpace(line), "\t")
			name := "exec " + columns[1]
			args, stdin, piped := strings.Cut(columns[1], "<")
			if piped {
				stdin = read(t, stdin)
			}
			code, stdout, stderr := program(t, stdin, args)
			if strconv.Itoa(code) != columns[0] {
				r.Broke(t, name, fmt.Sprintf("%s: exit %d, released with %s\n%s%s", args, code, columns[0], stdout, stderr))
			}
			for _, text := range columns[2:] {
				text, absent := strings.CutPrefix(text, "!")
				if strings.Contains(stdout, text) == absent {
					r.Broke(t, name, fmt.Sprintf("%s: stdout holding %q is %t\n%s", args, text, absent, stdout))
				}
			}
		}
	})
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
